// Package tools holds the small programs that the embedded shell offers
// where the system lacks them. They follow GNU's in the C locale, and refuse
// whatever they do not implement.
package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Call is one run of a tool. The streams are never nil.
type Call struct {
	Args   []string // the first is the tool's name
	Dir    string   // absolute
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Env returns the exported variables.
	Env func() []string
	// Start runs another command for a tool such as xargs.
	Start func(ctx context.Context, args, env []string, stdin io.Reader) error
	// Find returns how the shell would find a command, or the empty string.
	Find func(name string) string
}

// Exit is a status other than zero. Any message has been printed.
type Exit int //nolint:errname // a status, as in a shell

func (e Exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// ErrBrokenPipe is the status of a program whose reader went away.
const ErrBrokenPipe Exit = 141

// UnsupportedError means that a real tool might have done what was asked, so
// that no exit status would be a true answer.
type UnsupportedError struct{ What string }

func (e *UnsupportedError) Error() string { return e.What + " is not supported" }

// tool is a call in progress.
type tool struct {
	Call
	ctx  context.Context
	name string
	out  *bufio.Writer
	// trouble is the status for an error, which most tools make 1.
	trouble Exit
	failed  bool
	// fatal outranks any status: a command that the tool was to start could not run, or a refusal.
	fatal error
	// asciiOnly means that any other input would make the result depend on the locale.
	asciiOnly bool
}

func all() map[string]func(*tool) error {
	return map[string]func(*tool) error{
		"base64": base64Tool, "basename": basename, "cat": cat, "chmod": chmod, "cp": cp, "cut": cut,
		"date": date, "dirname": dirname, "echo": echo, "egrep": grep, "env": env, "false": falseTool,
		"fgrep": grep, "grep": grep, "head": head, "hostname": hostname, "jq": jq, "ls": ls,
		"md5sum": checksum, "mkdir": mkdir, "mktemp": mktemp, "mv": mv, "printenv": printenv,
		"printf": printf, "readlink": readlink, "realpath": realpath, "rm": rm, "rmdir": rmdir,
		"sed": sed, "seq": seq, "sha1sum": checksum, "sha256sum": checksum, "sha512sum": checksum,
		"sleep": sleep, "sort": sortTool, "tail": tail, "tee": tee, "touch": touch, "tr": tr,
		"true": trueTool, "uname": uname, "uniq": uniq, "wc": wc, "which": which, "xargs": xargs,
	}
}

// Has reports whether there is a tool of this name.
func Has(name string) bool { return all()[name] != nil }

// Names lists the tools.
func Names() []string { return slices.Sorted(maps.Keys(all())) }

// Run runs a tool. It returns nil, an Exit, an *UnsupportedError, or an error
// from Start or the context.
func Run(ctx context.Context, call Call) error {
	t := &tool{Call: call, ctx: ctx, name: call.Args[0], out: bufio.NewWriter(call.Stdout), trouble: 1}
	t.Args = call.Args[1:]
	run := all()[t.name]
	if run == nil {
		return &UnsupportedError{t.name}
	}
	err := run(t)
	_, refused := errors.AsType[*UnsupportedError](err)
	_, exited := errors.AsType[Exit](err)
	switch {
	case refused:
		return err
	case t.fatal != nil:
		return t.fatal
	case ctx.Err() != nil:
		return ctx.Err()
	case t.out.Flush() != nil:
		return ErrBrokenPipe
	case exited:
		return err
	}
	if t.warn(err); t.failed {
		return t.trouble
	}
	return nil
}

func (t *tool) unsupported(format string, args ...any) error {
	return &UnsupportedError{t.name + " " + fmt.Sprintf(format, args...)}
}

// warn reports an error after which the tool goes on, to fail at the end.
func (t *tool) warn(err error) {
	if err != nil {
		t.failed = true
		fmt.Fprintf(t.Stderr, "%s: %v\n", t.name, err)
	}
}

func (t *tool) print(parts ...string) error {
	for _, part := range parts {
		if _, err := t.out.WriteString(part); err != nil {
			return ErrBrokenPipe
		}
	}
	return t.ctx.Err()
}

func (t *tool) getenv(name string) string {
	value, _ := Getenv(t.Env(), name)
	return value
}

// Getenv returns the last value of name in env.
func Getenv(env []string, name string) (string, bool) {
	for _, pair := range slices.Backward(env) {
		key, value, _ := strings.Cut(pair, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// HostPath turns a path in a script into one that this process can open. It
// does not clean the path, which would change the meaning of "link/..".
func HostPath(dir, name string) string {
	if runtime.GOOS == "windows" {
		if name == "/dev/null" {
			return os.DevNull
		}
		if name = MapTemp(name); name != "" && os.IsPathSeparator(name[0]) && !filepath.IsAbs(name) {
			return filepath.VolumeName(dir) + name
		}
	}
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

// MapTemp gives Windows a /tmp.
func MapTemp(name string) string {
	if rest, ok := strings.CutPrefix(name, "/tmp"); ok && runtime.GOOS == "windows" && (rest == "" || rest[0] == '/') {
		return filepath.ToSlash(os.TempDir()) + rest
	}
	return name
}

func (t *tool) path(name string) string { return HostPath(t.Dir, name) }

func (t *tool) open(name string) (io.ReadCloser, error) {
	if name == "-" || name == "/dev/stdin" || name == "/dev/fd/0" {
		return io.NopCloser(t.Stdin), nil
	}
	return os.Open(t.path(name))
}

// eachInput reads the named files, or standard input if there are none. A file
// that cannot be read is reported and passed over.
func (t *tool) eachInput(names []string, read func(name string, in *bufio.Reader) error) error {
	if len(names) == 0 {
		names = []string{"-"}
	}
	for _, name := range names {
		file, err := t.open(name)
		if err == nil {
			err = read(name, bufio.NewReader(input{t, file}))
			_ = file.Close()
		}
		if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
			return err
		}
		t.warn(err)
	}
	return nil
}

// input flushes the output before it waits, so that pipelines flow, and ends
// with the context.
type input struct {
	t *tool
	r io.Reader
}

func (in input) Read(p []byte) (int, error) {
	if err := in.t.ctx.Err(); err != nil {
		return 0, err
	}
	if in.t.out.Flush() != nil {
		return 0, ErrBrokenPipe
	}
	n, err := in.r.Read(p)
	if in.t.asciiOnly && !isASCII(string(p[:n])) {
		in.t.fatal = in.t.unsupported("with this pattern, on text that is not ASCII,")
		return 0, in.t.fatal
	}
	return n, err
}

// errEnough ends eachLine early, without an error.
var errEnough = errors.New("enough lines")

// eachLine passes lines with their newline, which the last may lack.
func eachLine(in *bufio.Reader, visit func(line string) error) error {
	for {
		line, err := in.ReadString('\n')
		if line != "" {
			if err := visit(line); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func chomp(line string) string { return strings.TrimSuffix(line, "\n") }
