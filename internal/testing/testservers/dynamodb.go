package testservers

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// DynamoDB is dynalite, which keeps its tables in memory and takes any keys.
type DynamoDB struct {
	*process
	Endpoint string
}

// StartDynamoDB returns one without tables.
func StartDynamoDB(t testing.TB) *DynamoDB {
	t.Helper()
	d := &DynamoDB{}
	d.process = start(t, func(string) launch {
		port := freePorts(t, 1)[0]
		d.Endpoint = "http://" + loopback + ":" + port
		return launch{
			program: "dynalite", path: testenv.Emulator(t, "dynalite"), args: []string{"--host", loopback, "--port", port, "--createTableMs", "0"},
			ready: func() error {
				_, err := d.call("ListTables", "{}")
				return err
			},
		}
	})
	return d
}

func (d *DynamoDB) call(action, body string) ([]byte, error) {
	return call(plainClient(), http.MethodPost, d.Endpoint, body, http.Header{
		"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"DynamoDB_20120810." + action}, "X-Amz-Date": {"20260101T000000Z"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=test-access-key/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0"},
	})
}

// Do makes a call with a JSON body. It must succeed.
func (d *DynamoDB) Do(t testing.TB, action, body string) []byte {
	t.Helper()
	reply, err := d.call(action, body)
	require.NoError(t, err)
	return reply
}

// CreateLockTable makes a table as the s3 backend wants it.
func (d *DynamoDB) CreateLockTable(t testing.TB, name string) {
	t.Helper()
	d.Do(t, "CreateTable", fmt.Sprintf(`{"TableName": %q, "BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]}`, name))
	require.Eventually(t, func() bool {
		reply, _ := d.call("DescribeTable", fmt.Sprintf(`{"TableName": %q}`, name))
		return strings.Contains(string(reply), "ACTIVE")
	}, startTimeout, 20*time.Millisecond)
}
