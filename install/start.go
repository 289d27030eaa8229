package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// startTimeout allows for a virus scanner reading a gigabyte on a busy host.
const startTimeout = 3 * time.Minute

var (
	versionLine = regexp.MustCompile(`(?m)^(Terraform|OpenTofu) v(\S+)`)
	// Started by hand, a plugin says what it is and exits. A few serve regardless.
	pluginGreeting = regexp.MustCompile(`(?m)is a plugin|^1\|\d+\|(unix|tcp)\|`)
	crashReport    = regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: |Exception 0x|Traceback )`)
)

// identify returns a binary's title and version. An error is a predicate.
func identify(ctx context.Context, path string) (title, version string, err error) {
	if err := execformat.Check(path, runtime.GOOS, runtime.GOARCH); errors.Is(err, execformat.ErrScript) {
		return "", "", fmt.Errorf("%w: name the binary that it wraps", err)
	} else if err != nil {
		return "", "", err
	}
	output, state, err := start(ctx, path, nil, "version")
	if err != nil {
		return "", "", err
	}
	match := versionLine.FindStringSubmatch(output)
	if !state.Success() || match == nil {
		return "", "", fmt.Errorf("does not report a version (%s): %q", state, firstLine(output))
	}
	return match[1], match[2], nil
}

// verifyBinary checks that path, which errors call shown, is the pinned binary.
func (i *Installer) verifyBinary(ctx context.Context, path, shown string) error {
	title, version, err := identify(ctx, path)
	if err != nil {
		return fault.CorruptBinary.Errorf("%s %w", shown, err)
	}
	if title != i.product.title || version != i.cfg.Version {
		return fault.VersionMismatch.Errorf("%s is %s %s, but %s %s is pinned: replace the file, or change the pin",
			shown, title, version, i.product.title, i.cfg.Version)
	}
	return nil
}

// startProvider checks that a provider starts. An error is a predicate.
func startProvider(ctx context.Context, path string) error {
	output, state, err := start(ctx, path, pluginGreeting)
	if err != nil || pluginGreeting.MatchString(output) {
		return err
	}
	// Plugins in other languages refuse in their own words. Shells and loaders
	// use the codes from 126 up, and a signal gives -1.
	if code := state.ExitCode(); code < 0 || code >= 126 || crashReport.MatchString(output) {
		return fmt.Errorf("crashes when started (%s): %q", state, firstLine(output))
	}
	return nil
}

// start runs a program, with none of the host's secrets, until it exits or its
// output matches enough. An error is a predicate.
func start(ctx context.Context, path string, enough *regexp.Regexp, args ...string) (string, *os.ProcessState, error) {
	if !pkgstore.Executable(pkgstore.StampOf(path).Mode) {
		return "", nil, errors.New("has no execute bit")
	}
	ctx, stop := context.WithTimeout(ctx, startTimeout)
	defer stop()
	for {
		output := &transcript{enough: enough, stop: stop}
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Dir, cmd.Env = filepath.Dir(path), startEnvironment()
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, 5*time.Second
		err := supervise.RunShort(cmd)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err // the path is a staged one, and means nothing to the user
		}
		switch {
		case errors.Is(err, syscall.ETXTBSY):
			// Another goroutine forked while the file was open for writing.
			time.Sleep(10 * time.Millisecond)
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return "", nil, fmt.Errorf("does not answer within %s of being started", startTimeout)
		case cmd.ProcessState != nil:
			return output.text.String(), cmd.ProcessState, nil
		case errors.Is(err, fs.ErrPermission):
			return "", nil, fmt.Errorf("does not start: %w (is the volume mounted noexec?)", err)
		case errors.Is(err, fs.ErrNotExist):
			return "", nil, errors.New("does not start: the interpreter or C library that it needs is not on this system")
		default:
			return "", nil, fmt.Errorf("does not start: %w", err)
		}
	}
}

func startEnvironment() []string {
	env := []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "SYSTEMROOT", "USERPROFILE", "APPDATA", "TEMP", "TMP"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// transcript keeps the start of a program's output.
type transcript struct {
	text   bytes.Buffer
	enough *regexp.Regexp
	stop   func()
}

func (t *transcript) Write(p []byte) (int, error) {
	if t.text.Len() < 64<<10 {
		t.text.Write(p)
		if t.enough != nil && t.enough.Match(t.text.Bytes()) {
			t.stop()
		}
	}
	return len(p), nil
}

func firstLine(output string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	return line[:min(len(line), 200)]
}
