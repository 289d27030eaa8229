package source_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

// gitHost serves one repository, team/db.
func gitHost(t *testing.T) http.Handler {
	testenv.Unix(t)
	root := t.TempDir()
	testgit.Commit(t, filepath.Join(root, "team", "db"), map[string]string{"main.tf": "db"})
	return testgit.Handler(t, root)
}

// cloneAsChild runs git as Terraform does for a child module.
func (u *user) cloneAsChild(t *testing.T, url string) error {
	cmd := exec.Command("git", "clone", "--", url, t.TempDir())
	cmd.Env = []string{"GIT_TERMINAL_PROMPT=0"}
	for _, layer := range []map[string]string{u.Env, u.GitEnv()} {
		for name, value := range layer {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd.Run()
}

func TestTheLongestMatchInCredentialsIsTheOnlyLoginSent(t *testing.T) {
	t.Parallel()
	s, u := serve(t, testgit.Private("ci", "right", gitHost(t))), newUser(t, nil)
	u.Credentials = map[string]string{
		s.URL: "host", s.URL + "/": "again", s.URL + "/team/": "ci:right\n", s.URL + "/team/d": "part", s.URL + "/other/longer": "other",
	}
	assert.Equal(t, "db", u.get(t, "git::"+s.URL+"/team/db", ""))
	assert.Equal(t, []string{"ci:right"}, s.seen())
	require.NoError(t, u.cloneAsChild(t, s.URL+"/team/db"))
	assert.Equal(t, []string{"", "ci:right"}, s.seen())
}

func TestAUserWithoutAPassword(t *testing.T) {
	t.Parallel()
	host := gitHost(t)
	for name, c := range map[string]struct {
		credential, user, password string
		home                       map[string]string
	}{
		"a token in Credentials": {credential: "right", user: "alice", password: "right"},
		"a login in Credentials": {credential: "bob:right", user: "bob", password: "right"},
		"git's helper": {user: "alice", password: "right", home: map[string]string{
			".gitconfig": "[credential]\nhelper = \"!f() { grep -q username=alice && echo password=right; }; f\"",
		}},
		"the user is a token": {user: "alice"},
	} {
		t.Run(name, func(t *testing.T) {
			s, u := serve(t, testgit.Private(c.user, c.password, host)), newUser(t, c.home)
			if c.credential != "" {
				u.Credentials = map[string]string{s.URL: c.credential}
			}
			assert.Equal(t, "db", u.get(t, "git::"+s.as("alice")+"/team/db", ""))
			assert.NoError(t, u.cloneAsChild(t, s.as("alice")+"/team/db"))
		})
	}
}

func TestAGitLoginFollowsARedirectOnlyWithinItsHost(t *testing.T) {
	t.Parallel()
	host := gitHost(t)
	other := serve(t, host)
	moved := func(from, to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, to+strings.TrimPrefix(r.URL.RequestURI(), from), http.StatusMovedPermanently)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/", testgit.Private("ci", "right", host))
	mux.Handle("/renamed/", testgit.Private("ci", "right", moved("/renamed", "/team/db")))
	mux.Handle("/away/", moved("/away", other.URL+"/team/db"))
	mux.Handle("/hidden/", testgit.Private("ci", "right", moved("/hidden", other.URL+"/team/db")))
	s := serve(t, mux)

	for _, path := range []string{"/renamed", "/away", "/hidden"} {
		assert.Equal(t, "db", newUser(t, nil).get(t, "git::"+s.as("ci:right")+path, ""))
		u := newUser(t, nil)
		u.Credentials = map[string]string{s.URL: "ci:right"}
		assert.Equal(t, "db", u.get(t, "git::"+s.URL+path, ""))
		if err := u.cloneAsChild(t, s.URL+path); path == "/away" { // git itself follows no redirect after a login
			require.NoError(t, err)
		}
		assert.Subset(t, []string{""}, other.seen(), path)
	}
}

func TestARefusedGitLoginIsNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	s := serve(t, testgit.Private("ci", "right", gitHost(t)))
	stored := s.as("ci:the-users-own") + "\n"
	for _, login := range []string{"ci:hunter2", "hunter2"} {
		u := newUser(t, map[string]string{".gitconfig": "[credential]\nhelper = store", ".git-credentials": stored})
		u.Env["GIT_TRACE"] = filepath.Join(t.TempDir(), "commands")
		_, err := u.Fetch(t.Context(), "git::"+s.as(login)+"/team/db", "")
		require.ErrorIs(t, err, fault.DownloadFailed)
		assert.NotContains(t, err.Error(), "hunter2")
		commands, err := os.ReadFile(u.Env["GIT_TRACE"])
		require.NoError(t, err)
		assert.NotContains(t, string(commands), "hunter2")
		after, err := os.ReadFile(filepath.Join(u.Env["HOME"], ".git-credentials"))
		require.NoError(t, err)
		assert.Equal(t, stored, string(after))
	}
}

func TestARefThatIsAnExpressionIsFollowed(t *testing.T) {
	t.Parallel()
	testenv.Unix(t)
	repo, u := t.TempDir(), newUser(t, nil)
	for _, text := range []string{"one", "two"} {
		testgit.Commit(t, repo, map[string]string{"main.tf": text})
		assert.Equal(t, text, u.get(t, "git::"+repo+"?ref=origin/main", ""))
	}
}

func TestAChildInGitLabsRegistryIsNotAskedOfGit(t *testing.T) {
	t.Parallel()
	s := serve(t, gitHost(t))
	u := newUser(t, map[string]string{".gitconfig": "[url \"" + s.URL + "/\"]\ninsteadOf = https://gitlab.com/"})
	revision, err := u.Revision(t.Context(), "gitlab.com/acme/db/any//modules/a")
	require.NoError(t, err)
	assert.Empty(t, revision)
	assert.Empty(t, s.seen())
	revision, err = u.Revision(t.Context(), "git::https://gitlab.com/team/db")
	require.NoError(t, err)
	assert.Len(t, revision, 40)
}
