package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/text"
)

var (
	commitID      = regexp.MustCompile(`^(?i)[0-9a-f]{40}([0-9a-f]{24})?$`)
	shortCommitID = regexp.MustCompile(`^(?i)[0-9a-f]{4,}$`)
	// redirected matches curl's words, which git passes on untranslated.
	redirected  = regexp.MustCompile(`returned error: 30\d`)
	errCheckout = errors.New("cannot check out")
)

// Revision returns a text that changes when the ref of a child module's git source
// moves. It is empty for any other source, and for a ref that is itself a commit.
func (f Fetcher) Revision(ctx context.Context, source string) (revision string, err error) {
	_, notRegistry := tfaddr.ParseModuleSource(source) // to Terraform, gitlab.com/a/b/c is a registry's
	if a, notGit := parse(source); notRegistry != nil && notGit == nil && a.kind == git {
		err = f.withRepository(ctx, a, func(r repository) (err error) {
			_, revision, err = r.resolve(ctx)
			return err
		})
	}
	return revision, err
}

func (f Fetcher) fromGit(ctx context.Context, a address) error {
	return f.withRepository(ctx, a, func(r repository) error {
		name, revision, err := r.resolve(ctx)
		stamp := []string{"git", remote(a), r.ref, revision}
		if err != nil || f.has(ctx, stamp...) {
			return err
		}
		return f.replace(ctx, func(dir string) error { return r.export(ctx, dir, name) }, stamp...)
	})
}

// repository is a git source, and one route to it.
type repository struct {
	Fetcher
	route
	program, ref, sshKey string
	// shallow is set if the address has a depth.
	shallow bool
}

// withRepository calls use with each route to a, until one gets through.
func (f Fetcher) withRepository(ctx context.Context, a address, use func(repository) error) error {
	program, err := exec.LookPath("git")
	if err != nil {
		return fault.DownloadFailed.Errorf("a git source needs the git command: install it, or use an archive: %w", err)
	}
	var failure error
	routes := f.routes(a)
	for i, last := 0, len(routes)-1; i < len(routes); i++ {
		err := use(repository{f, routes[i], program, cmp.Or(a.options.Get("ref"), "HEAD"), a.options.Get("sshkey"), a.options.Has("depth")})
		switch {
		case fault.Of(err) != fault.DownloadFailed || errors.Is(err, errCheckout):
			return err
		case failure == nil:
			failure = err
		case !strings.Contains(failure.Error(), err.Error()):
			failure = fmt.Errorf("%w; and then %w", failure, err)
		}
		if i == last && routes[0].header != nil && redirected.MatchString(err.Error()) {
			if moved, err := f.movedTo(ctx, a, routes[0].header); err == nil {
				routes = append(routes, f.routes(moved)...)
			}
		}
	}
	return fmt.Errorf("cannot fetch %s; check the address and the credentials: %w", redact.URL(remote(a)), failure)
}

// resolve returns the ref's full name, if the server has one for it, and its revision.
func (r repository) resolve(ctx context.Context) (name, revision string, err error) {
	if commitID.MatchString(r.ref) {
		return "", "", nil
	}
	listing, err := r.git(ctx, r.Dir, "ls-remote", "--", r.url, r.ref)
	if err != nil {
		return "", "", err
	}
	commits := map[string]string{}
	for line := range strings.Lines(listing) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[name] = commit
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if commit := commits[prefix+r.ref]; commit != "" {
			return prefix + r.ref, commit, nil
		}
	}
	if shortCommitID.MatchString(r.ref) {
		return "", "", nil
	}
	// A ref such as origin/main or v1~2 can move with any branch or tag.
	listing, err = r.git(ctx, r.Dir, "ls-remote", "--heads", "--tags", "--", r.url)
	return "", text.Digest(listing), err
}

// export checks the ref out in dir, with its submodules. As under Terraform it has its
// history, since a module may ask git about it.
func (r repository) export(ctx context.Context, dir, name string) error {
	inClone := name == "" || name == "HEAD" || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
	// Not every server hands out a single commit, nor any by its ID.
	if name == "" || inClone && !r.shallow || r.fetchOne(ctx, dir, name) != nil {
		if err := r.clone(ctx, dir); err != nil {
			return err
		}
	}
	commit, err := r.git(ctx, dir, "rev-parse", "HEAD")
	if err == nil {
		err = os.WriteFile(r.path(commitName), []byte(commit), 0o600)
	}
	if err != nil || !isFile(filepath.Join(dir, ".gitmodules")) {
		return err
	}
	_, err = r.git(ctx, dir, "submodule", "--quiet", "update", "--init", "--recursive")
	return err
}

func (r repository) fetchOne(ctx context.Context, dir, name string) error {
	for _, args := range [][]string{
		{"init", "--quiet", "--template="}, {"remote", "add", "--", "origin", r.url},
		{"fetch", "--quiet", "--depth=1", "origin", name}, {"checkout", "--quiet", "FETCH_HEAD"},
	} {
		if _, err := r.git(ctx, dir, args...); err != nil {
			return err
		}
	}
	return nil
}

func (r repository) clone(ctx context.Context, dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "clone", "--quiet", "--no-checkout", "--template=", "--origin=origin", "--", r.url, "."); err != nil {
		return err
	}
	_, err := r.git(ctx, dir, "checkout", "--quiet", "--force", r.ref, "--")
	if err == nil || ctx.Err() != nil {
		return err
	}
	if _, other := r.git(ctx, dir, "checkout", "--quiet", "--force", "origin/"+r.ref, "--"); other == nil { // as for main~2
		return nil
	}
	return fmt.Errorf("%w %q of %s; check the source's ref: %w", errCheckout, r.ref, redact.URL(r.url), err)
}

// git runs a command in dir, and returns what it printed.
func (r repository) git(ctx context.Context, dir string, args ...string) (string, error) {
	env := map[string]string{"GIT_TERMINAL_PROMPT": "0"}
	maps.Copy(env, r.Env)
	maps.Copy(env, r.env)
	// Inherited from a hook, these would aim the commands at another repository.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		delete(env, name)
	}
	if r.sshKey != "" {
		file := r.path("ssh.key")
		defer os.Remove(file)
		if err := writeSSHKey(file, r.sshKey); err != nil {
			return "", err
		}
		env["TFSAFE_SSH_KEY"], env["GIT_SSH_COMMAND"] = file, cmp.Or(env["GIT_SSH_COMMAND"], "ssh")+` -i "$TFSAFE_SSH_KEY"`
	}
	command := supervise.Command{Path: r.program, Args: args, Dir: dir, Log: supervise.Log(r.path("git")), Grace: time.Second}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	defer command.Log.Remove()
	result, err := supervise.Run(ctx, command)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return "", err
	}
	if result.ExitCode != 0 {
		stderr, _ := os.ReadFile(command.Log.Stderr())
		// Git quotes a URL with its user, which may be a token.
		return "", fault.DownloadFailed.Errorf("git %s: %.2000s", args[0], redact.URL(strings.TrimSpace(string(stderr))))
	}
	stdout, err := os.ReadFile(command.Log.Stdout())
	return string(stdout), err
}

func writeSSHKey(file, encoded string) error {
	key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(encoded, " ", "+"))
	if err != nil {
		return fault.Invalid.Errorf("the source's sshkey must be base64")
	}
	return os.WriteFile(file, key, 0o600)
}
