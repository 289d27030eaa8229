package script

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/script/localexec"
	"github.com/tfsafe/tfsafe/platform"
)

const (
	// quotedOutput is how much of its output's end a failed command's error holds.
	quotedOutput = 8 << 10
	// maxLine keeps a line well within what Terraform takes in one message.
	maxLine = 1 << 20
)

// runLocalExec reports in the words of the built-in provisioner. It returns an
// empty summary for success.
func runLocalExec(ctx context.Context, settings Settings, arguments config, show func(line string)) (summary, detail string) {
	p := localexec.Provisioner{Command: arguments.text("command"), Interpreter: arguments.list("interpreter"), Dir: arguments.text("working_dir")}
	if p.Command == "" {
		return "Invalid local-exec provisioner command", "The command must be a non-empty string."
	}
	args, _ := p.Args(runtime.GOOS, settings.POSIXShell)
	var quiet bool
	if _ = arguments["quiet"].As(&quiet); quiet {
		show("local-exec: Executing: Suppressed by quiet=true")
	} else {
		show(fmt.Sprintf("Executing: %q", args))
	}

	env := slices.DeleteFunc(scriptenv.Restore(os.Environ()), isHandshake)
	for name, value := range arguments.pairs("environment") {
		env = append(env, name+"="+value)
	}
	output := &lines{show: show}
	cmd := platform.Cmd{Args: args, Dir: p.Dir, Env: env, Stdout: output, Stderr: output, Interpreters: settings.Interpreters}
	err := cmd.Run(ctx)
	output.flush()
	if err == nil {
		return "", ""
	}
	return "local-exec provisioner error", fmt.Sprintf("Error running command '%s': %s. Output: %s", p.Command, describeFailure(err), output.end)
}

// isHandshake reports whether Terraform set a variable only to start a plugin.
// The built-in provisioner's commands do not see those.
func isHandshake(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.Contains([]string{
		cookieName, "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_CLIENT_CERT",
		"PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC",
	}, name)
}

// lines shows what is written line by line, and keeps the end of it.
type lines struct {
	show    func(string)
	pending []byte
	end     []byte
}

func (l *lines) Write(p []byte) (int, error) {
	l.end = append(l.end, p...)
	l.end = l.end[max(0, len(l.end)-quotedOutput):]
	for piece := range bytes.Lines(p) {
		if l.pending = append(l.pending, piece...); piece[len(piece)-1] == '\n' || len(l.pending) > maxLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.pending) > 0 {
		l.show(strings.TrimRight(string(l.pending), "\r\n"))
		l.pending = l.pending[:0]
	}
}
