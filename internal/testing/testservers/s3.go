package testservers

import (
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// S3 is SeaweedFS with its S3 gateway. It checks the keys of a signed request, and
// serves one that is not signed, so that tests need no SDK.
type S3 struct {
	*process
	// Endpoint is its URL. It needs path-style addresses.
	Endpoint             string
	AccessKey, SecretKey string
}

// StartS3 returns a running store.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	s := &S3{AccessKey: "test-access-key", SecretKey: "test-secret-key"}
	s.process = start(t, func(dir string) launch {
		testenv.WriteFiles(t, dir, map[string]string{"s3.json": fmt.Sprintf(`{"identities": [
			{"name": "anonymous", "actions": ["Admin", "Read", "Write", "List"]},
			{"name": "test", "actions": ["Admin", "Read", "Write", "List"], "credentials": [{"accessKey": %q, "secretKey": %q}]}
		]}`, s.AccessKey, s.SecretKey)})
		args := []string{
			"server", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false",
			"-master.electionTimeout=1s", "-master.volumeSizeLimitMB=16", "-volume.max=500", "-volume.minFreeSpace=0",
			"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json", "-s3.port.iceberg=0",
		}
		ports := freePorts(t, 8)
		for i, part := range []string{"s3", "master", "volume", "filer"} {
			args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
		}
		s.Endpoint = "http://" + loopback + ":" + ports[0]
		return launch{program: "weed", args: args, ready: s.ready}
	})
	return s
}

func (s *S3) ready() error {
	_, _ = s.call(http.MethodPut, "/ready", "") // the bucket may be there already
	_, err := s.call(http.MethodPut, "/ready/object", "content")
	return err
}

func (s *S3) call(method, path, body string) ([]byte, error) {
	return call(plainClient(), method, s.Endpoint+path, body, nil)
}

// Bucket creates a bucket, and returns its name.
func (s *S3) Bucket(t testing.TB) string {
	t.Helper()
	name := "b-" + strings.ToLower(rand.Text())
	_, err := s.call(http.MethodPut, "/"+name, "")
	require.NoError(t, err)
	return name
}

// Keys lists a bucket's objects.
func (s *S3) Keys(t testing.TB, bucket string) []string {
	t.Helper()
	reply, err := s.call(http.MethodGet, "/"+bucket+"?list-type=2", "")
	require.NoError(t, err)
	var list struct {
		Keys []string `xml:"Contents>Key"`
	}
	require.NoError(t, xml.Unmarshal(reply, &list))
	return list.Keys
}

// Put stores an object.
func (s *S3) Put(t testing.TB, bucket, key, content string) {
	t.Helper()
	_, err := s.call(http.MethodPut, "/"+bucket+"/"+key, content)
	require.NoError(t, err)
}

// Delete removes an object.
func (s *S3) Delete(t testing.TB, bucket, key string) {
	t.Helper()
	_, err := s.call(http.MethodDelete, "/"+bucket+"/"+key, "")
	require.NoError(t, err)
}

// Get returns an object's content.
func (s *S3) Get(t testing.TB, bucket, key string) string {
	t.Helper()
	content, err := s.call(http.MethodGet, "/"+bucket+"/"+key, "")
	require.NoError(t, err)
	return string(content)
}
