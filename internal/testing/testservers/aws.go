package testservers

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// AWS is moto, which imitates that cloud's APIs. "make test" does not install it.
type AWS struct {
	*process
	Endpoint string
}

// StartAWS returns one with nothing but its default VPC.
func StartAWS(t testing.TB) *AWS {
	t.Helper()
	a := &AWS{}
	a.process = start(t, func(string) launch {
		port := freePorts(t, 1)[0]
		a.Endpoint = "http://" + loopback + ":" + port
		return launch{path: testenv.Moto(t), program: "moto", args: []string{"-H", loopback, "-p", port}, ready: func() error {
			_, err := call(plainClient(), http.MethodGet, a.Endpoint+"/moto-api/", "", nil)
			return err
		}}
	})
	return a
}

// Env leads the aws provider here.
func (a *AWS) Env() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": a.Endpoint, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "test-access-key", "AWS_SECRET_ACCESS_KEY": "test-secret-key",
	}
}

// Do makes a call of a service's query API, which must succeed. The form has the action and its arguments.
func (a *AWS) Do(t testing.TB, service string, form url.Values) []byte {
	t.Helper()
	reply, err := call(plainClient(), http.MethodPost, a.Endpoint, form.Encode(), http.Header{
		"Content-Type":  {"application/x-www-form-urlencoded"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=test-access-key/20260101/us-east-1/" + service + "/aws4_request, SignedHeaders=host, Signature=0"},
	})
	require.NoError(t, err)
	return reply
}

// List makes a call without arguments, and returns the text of the reply's elements of that name.
func (a *AWS) List(t testing.TB, service, action, element string) (texts []string) {
	t.Helper()
	reply := a.Do(t, service, url.Values{"Action": {action}, "Version": {"2016-11-15"}})
	for _, match := range regexp.MustCompile("<"+element+">([^<]*)<").FindAllSubmatch(reply, -1) {
		texts = append(texts, string(match[1]))
	}
	return texts
}
