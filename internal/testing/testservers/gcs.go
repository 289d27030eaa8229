package testservers

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// GCS keeps its objects in memory, and asks for no login. In a long run it is fake-gcs-server.
// That takes minutes to build, so other runs have a stand-in of this package's own.
type GCS struct {
	address string
}

// StartGCS returns one without buckets.
func StartGCS(t testing.TB) *GCS {
	t.Helper()
	g := &GCS{}
	if !testenv.IsLong() {
		server := httptest.NewServer(newGCSStandIn())
		t.Cleanup(server.Close)
		g.address = server.Listener.Addr().String()
		return g
	}
	start(t, func(string) launch {
		port := freePorts(t, 1)[0]
		g.address = loopback + ":" + port
		return launch{
			program: "fake-gcs-server", path: testenv.FakeGCS(t),
			args: []string{"-scheme", "http", "-host", loopback, "-port", port, "-backend", "memory", "-public-host", g.address},
			ready: func() error {
				_, err := g.call(http.MethodGet, "", "")
				return err
			},
		}
	})
	return g
}

// Env leads the gcs backend here, and keeps it from looking for a login elsewhere.
func (g *GCS) Env() map[string]string {
	return map[string]string{"STORAGE_EMULATOR_HOST": g.address, "GCE_METADATA_HOST": g.address}
}

func (g *GCS) call(method, path, body string) ([]byte, error) {
	return call(plainClient(), method, "http://"+g.address+"/storage/v1/b"+path, body, nil)
}

func (g *GCS) do(t testing.TB, method, path, body string) []byte {
	t.Helper()
	reply, err := g.call(method, path, body)
	require.NoError(t, err)
	return reply
}

// Bucket creates a bucket, and returns its name.
func (g *GCS) Bucket(t testing.TB) string {
	name := "b-" + strings.ToLower(rand.Text())
	g.do(t, http.MethodPost, "?project=test", fmt.Sprintf(`{"name": %q}`, name))
	return name
}

// Keys lists a bucket's objects.
func (g *GCS) Keys(t testing.TB, bucket string) (keys []string) {
	var list struct{ Items []struct{ Name string } }
	require.NoError(t, json.Unmarshal(g.do(t, http.MethodGet, "/"+bucket+"/o", ""), &list))
	for _, item := range list.Items {
		keys = append(keys, item.Name)
	}
	return keys
}

// Put stores an object.
func (g *GCS) Put(t testing.TB, bucket, key, content string) {
	const part = "--part\r\nContent-Type: application/json\r\n\r\n"
	body := fmt.Sprintf("%s{\"name\": %q}\r\n%[1]s%[3]s\r\n--part--\r\n", part, key, content)
	address := "http://" + g.address + "/upload/storage/v1/b/" + bucket + "/o?uploadType=multipart&name=" + url.QueryEscape(key)
	_, err := call(plainClient(), http.MethodPost, address, body, http.Header{"Content-Type": {"multipart/related; boundary=part"}})
	require.NoError(t, err)
}

// Get returns an object's content.
func (g *GCS) Get(t testing.TB, bucket, key string) string {
	return string(g.do(t, http.MethodGet, "/"+bucket+"/o/"+url.PathEscape(key)+"?alt=media", ""))
}

// Delete removes an object.
func (g *GCS) Delete(t testing.TB, bucket, key string) {
	g.do(t, http.MethodDelete, "/"+bucket+"/o/"+url.PathEscape(key), "")
}
