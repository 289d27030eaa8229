// Package testgit makes git repositories for tests, and serves them over HTTP.
package testgit

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func program(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("git")
	if err != nil {
		testenv.Missing(t, "git")
	}
	return path
}

// Run runs git in dir, without the user's configuration, and returns what it printed.
func Run(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program(t), append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// Commit writes files to a repository, which it makes if need be, and returns the commit's ID.
func Commit(t testing.TB, repo string, files map[string]string) string {
	t.Helper()
	testenv.WriteFiles(t, repo, files)
	Run(t, repo, "init", "--quiet", "--initial-branch=main")
	Run(t, repo, "add", ".")
	Run(t, repo, "commit", "--quiet", "--message=Change")
	return Run(t, repo, "rev-parse", "HEAD")
}

// Handler serves the repositories under root to anyone.
func Handler(t testing.TB, root string) http.Handler {
	t.Helper()
	return &cgi.Handler{Path: program(t), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
}

// Private asks for a login, as a git host does, unless a request has this one and no other.
func Private(user, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != user || p != password || len(r.Header["Authorization"]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
