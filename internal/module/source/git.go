package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

var commitID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// Revision returns the commit that a git source stands for now. It is empty for
// any other source, and for a ref that is itself a commit.
func (f Fetcher) Revision(ctx context.Context, source string) (string, error) {
	if a, err := parse(source); err == nil && a.kind == git {
		return f.resolve(ctx, a)
	}
	return "", nil
}

func (f Fetcher) resolve(ctx context.Context, a address) (string, error) {
	ref := cmp.Or(a.options.Get("ref"), "HEAD")
	if commitID.MatchString(ref) {
		return "", nil
	}
	listing, err := f.git(ctx, a, f.Dir, "ls-remote", "--", remote(a), ref)
	if err != nil {
		return "", err
	}
	commits := map[string]string{}
	for line := range strings.Lines(listing) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[name] = commit
	}
	return cmp.Or(commits[ref], commits["refs/tags/"+ref], commits["refs/heads/"+ref]), nil
}

func (f Fetcher) fromGit(ctx context.Context, a address) error {
	commit, err := f.resolve(ctx, a)
	ref := cmp.Or(a.options.Get("ref"), "HEAD")
	stamp := []string{"git", remote(a), ref, commit}
	if err != nil || f.has(stamp...) {
		return err
	}
	return f.replace(func(dir string) error {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		commands := [][]string{{"init", "--quiet", "--template="}, {"remote", "add", "--", "origin", remote(a)}}
		if commit != "" {
			commands = append(commands, []string{"fetch", "--quiet", "--depth=1", "origin", ref}, []string{"checkout", "--quiet", "FETCH_HEAD"})
		} else { // servers need not hand out a commit by its ID
			commands = append(commands, []string{"fetch", "--quiet", "--tags", "origin"}, []string{"checkout", "--quiet", ref, "--"})
		}
		for _, args := range commands {
			if _, err := f.git(ctx, a, dir, args...); err != nil {
				return err
			}
		}
		if isFile(filepath.Join(dir, ".gitmodules")) {
			if _, err := f.git(ctx, a, dir, "submodule", "--quiet", "update", "--init", "--recursive"); err != nil {
				return err
			}
		}
		return os.RemoveAll(filepath.Join(dir, ".git"))
	}, stamp...)
}

// remote returns the address to give git: a path made absolute, or a URL less the
// credentials, which others could read in its arguments.
func remote(a address) string {
	if u, err := url.Parse(a.location); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	if _, err := os.Stat(a.location); err == nil {
		if absolute, err := filepath.Abs(a.location); err == nil {
			return absolute
		}
	}
	return a.location
}

// GitEnv returns the variables that give git the credentials.
func (f Fetcher) GitEnv() map[string]string {
	env := map[string]string{}
	count, _ := strconv.Atoi(f.Env["GIT_CONFIG_COUNT"])
	for key, credential := range f.Credentials {
		if !strings.Contains(credential, ":") {
			credential = "x-access-token:" + credential // GitHub's name, and others take any
		}
		n := strconv.Itoa(count)
		env["GIT_CONFIG_KEY_"+n] = "http." + prefixOf(key) + ".extraHeader"
		env["GIT_CONFIG_VALUE_"+n] = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credential))
		count++
		env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
	return env
}

func (f Fetcher) git(ctx context.Context, a address, dir string, args ...string) (string, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", fault.DownloadFailed.Errorf("a git source needs the git command: install it, or use an archive: %w", err)
	}
	if u, err := url.Parse(a.location); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		password, _ := u.User.Password()
		f.Credentials = map[string]string{u.Scheme + "://" + u.Host: u.User.Username() + ":" + password}
	}
	env := map[string]string{}
	maps.Copy(env, f.Env)
	maps.Copy(env, f.GitEnv())
	// Inherited from a hook, these would aim the commands at another repository.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		delete(env, name)
	}
	if key := a.options.Get("sshkey"); key != "" {
		file := filepath.Join(f.Dir, "ssh.key")
		defer os.Remove(file)
		if err := writeSSHKey(file, key); err != nil {
			return "", err
		}
		env["TFSAFE_SSH_KEY"], env["GIT_SSH_COMMAND"] = file, cmp.Or(env["GIT_SSH_COMMAND"], "ssh")+` -i "$TFSAFE_SSH_KEY"`
	}
	command := supervise.Command{
		Path: program, Args: args, Dir: dir, Env: []string{"GIT_TERMINAL_PROMPT=0"},
		Log: supervise.Log(filepath.Join(f.Dir, "git")), Grace: time.Second,
	}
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
		return "", fault.DownloadFailed.Errorf("git %s of %s failed; check the address, its ref and the credentials: %.2000s",
			args[0], remote(a), strings.TrimSpace(string(stderr)))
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
