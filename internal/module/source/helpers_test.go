package source_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// user is a fetcher with a home of its own.
type user struct {
	source.Fetcher
	notices string
}

func newUser(t *testing.T, home map[string]string) *user {
	u := &user{}
	u.Fetcher = source.Fetcher{
		Dir: t.TempDir(), Registries: &cliconfig.Config{},
		Env:    map[string]string{"HOME": testenv.Dir(t, home), "PATH": os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM": "1"},
		Notify: func(_ context.Context, format string, args ...any) { u.notices += fmt.Sprintf(format+"\n", args...) },
	}
	return u
}

// get fetches a module, and returns its main.tf.
func (u *user) get(t *testing.T, address, version string) string {
	t.Helper()
	module, err := u.Fetch(t.Context(), address, version)
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(module.Dir, "main.tf"))
	require.NoError(t, err)
	return string(text)
}

// server is a loopback server that records the Authorization of each request.
type server struct {
	*httptest.Server
	mu     sync.Mutex
	logins []string
}

func serve(t *testing.T, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login := strings.Join(r.Header["Authorization"], ", ")
		if name, password, ok := r.BasicAuth(); ok && len(r.Header["Authorization"]) == 1 {
			login = name + ":" + password
		}
		s.mu.Lock()
		s.logins = append(s.logins, login)
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// seen returns the different logins since the last call, with "" for a request without one.
func (s *server) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	logins := slices.Compact(slices.Sorted(slices.Values(s.logins)))
	s.logins = nil
	return logins
}

func (s *server) host() string { return strings.TrimPrefix(s.URL, "http://") }

// as returns the server's URL with a login in it.
func (s *server) as(login string) string { return "http://" + login + "@" + s.host() }

func tarOf(files map[string]string) []byte {
	var entries []testsite.Entry
	for name, text := range files {
		entries = append(entries, testsite.Entry{Name: name, Mode: 0o644, Content: []byte(text)})
	}
	return testsite.TarGz(entries...)
}

func content(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func pointsAt(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", address)
		w.WriteHeader(http.StatusNoContent)
	}
}

const published = "registry.test/acme/db/any"

// registryOf serves version 1.0.0 of the published module, which is at "envs/app" in an archive.
func registryOf(archive []byte) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/acme/db/any/versions", content([]byte(`{"modules": [{"versions": [{"version": "1.0.0"}]}], "warnings": ["It has moved."]}`)))
	mux.Handle("/acme/db/any/1.0.0/download", pointsAt("/db.tgz//envs/app"))
	mux.Handle("/db.tgz", content(archive))
	return mux
}

func (u *user) useRegistry(s *server) {
	u.Registries.Services = map[string]map[string]string{"registry.test": {"modules.v1": s.URL}}
}
