package source_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

var db = tarOf(map[string]string{"main.tf": "db"})

func TestWhichLoginAnArchiveGets(t *testing.T) {
	t.Parallel()
	s, u := serve(t, content(db)), newUser(t, nil)
	sent := func(url string) []string {
		u.get(t, url+"/team/db.tgz", "")
		return s.seen()
	}
	netrc := func(text string) { u.Env["NETRC"] = filepath.Join(testenv.Dir(t, map[string]string{"f": text}), "f") }

	netrc("machine other.test login other password secret")
	assert.Equal(t, []string{""}, sent(s.URL))
	netrc("machine " + s.host() + " login netrc password secret")
	assert.Equal(t, []string{"netrc:secret"}, sent(s.URL))
	u.Credentials = map[string]string{s.URL: "token", s.URL + "/tea": "part", s.host(): "only-for-https"}
	assert.Equal(t, []string{"Bearer token"}, sent(s.URL))
	u.Credentials[s.URL+"/team"] = "team:secret"
	assert.Equal(t, []string{"team:secret"}, sent(s.URL))
	assert.Equal(t, []string{"own:secret"}, sent(s.as("own:secret")))

	u.Credentials = nil
	netrc("machine a.test login ci\nhunter2")
	_, err := u.Fetch(t.Context(), s.URL+"/db.tgz", "")
	assert.ErrorContains(t, err, "line 2")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestNoLoginFollowsToAnotherHost(t *testing.T) {
	t.Parallel()
	other := serve(t, content(db))
	for name, handler := range map[string]http.Handler{
		"redirect":         http.RedirectHandler(other.URL+"/db.tgz", http.StatusFound),
		"pointer":          pointsAt(other.URL + "/db.tgz"),
		"without a scheme": pointsAt("//" + other.host() + "/db.tgz"),
	} {
		s := serve(t, handler)
		netrc := "machine " + s.host() + " login netrc password secret"
		u := newUser(t, map[string]string{".netrc": netrc, "_netrc": netrc})
		u.get(t, s.URL+"/db", "")
		u.get(t, s.as("own:secret")+"/db", "")
		u.Credentials = map[string]string{s.URL: "token"}
		u.get(t, s.URL+"/db", "")
		assert.Equal(t, []string{"Bearer token", "netrc:secret", "own:secret"}, s.seen(), name)
		assert.Equal(t, []string{""}, other.seen(), name)
	}
}

func TestASignedURLNeedsNoExtension(t *testing.T) {
	t.Parallel()
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "z=%2F&a=1" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(db)
	}))
	assert.Equal(t, "db", newUser(t, nil).get(t, s.URL+"/db?z=%2F&a=1", ""))
}

func TestBadAnswersAreNamedWithoutSecrets(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.Handle("/loop", pointsAt("/loop?token=hunter2"))
	mux.Handle("/local", pointsAt("file://"+filepath.ToSlash(t.TempDir())))
	mux.Handle("/page", content([]byte(`<html><body><meta name="terraform-get" content="/db.tgz">`)))
	mux.Handle("/db.tgz", content(db))
	mux.Handle("/sums", content([]byte(testsite.SHA256(db)+"  other.tgz\n")))
	s := serve(t, mux)
	for path, phrase := range map[string]string{
		"/loop": "loop", "/local": "a path on this machine", "/page": "not a zip or tar archive", "/absent": "404",
		"/db.tgz?checksum=md5:" + strings.Repeat("0", 32):       "has the checksum",
		"/db.tgz?checksum=md5:" + testsite.SHA256(db):           "checksum must be",
		"/db.tgz?checksum=file:" + s.as("ci:hunter2") + "/sums": "has no checksum for db.tgz",
		"%zz/db.tgz": "not a valid URL",
	} {
		_, err := newUser(t, nil).Fetch(t.Context(), s.as("ci:hunter2")+path, "")
		require.ErrorContains(t, err, phrase)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestALocalArchiveIsHeldToItsChecksum(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, map[string]string{"my db.tgz": string(db), "sums": testsite.SHA256(db) + "  my db.tgz"})
	file := filepath.Join(dir, "my db.tgz")
	asURL := "file:///" + strings.ReplaceAll(strings.TrimPrefix(filepath.ToSlash(file), "/"), " ", "%20")
	for _, address := range []string{file, asURL, "file::" + file} {
		assert.Equal(t, "db", newUser(t, nil).get(t, address+"?checksum=file:"+filepath.Join(dir, "sums"), ""))
		_, err := newUser(t, nil).Fetch(t.Context(), address+"?checksum="+testsite.SHA256(nil), "")
		assert.ErrorIs(t, err, fault.DownloadFailed, address)
	}
}

func TestARegistrysRetriesAndWarningsAreReported(t *testing.T) {
	t.Parallel()
	mux := registryOf(tarOf(map[string]string{"envs/app/main.tf": "db"}))
	var asked sync.Map
	u := newUser(t, nil)
	u.useRegistry(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := asked.LoadOrStore(r.URL.Path, true); !again {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		mux.ServeHTTP(w, r)
	})))
	assert.Equal(t, "db", u.get(t, published, "1.0.0"))
	assert.Equal(t, 3, strings.Count(u.notices, "429"))
	assert.Contains(t, u.notices, "its registry warns: It has moved.")
}
