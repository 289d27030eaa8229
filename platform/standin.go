package platform

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

const (
	// standInVariable names the kit. Only a stand-in sets it, for the one process that it starts.
	standInVariable = "TFSAFE_STAND_IN"
	// standInProbe is the name of a stand-in that does nothing.
	standInProbe = "tfsafe-probe"
	// stopPatience is how long a stand-in that has refused waits to be killed.
	stopPatience = 30 * time.Second
	// statusRefused is the exit status of a stand-in that nobody killed.
	statusRefused = 126
)

// A real shell can only call an executable, and the one that is sure to exist is this.
// It acts before main, so that a program needs no set-up and its main never runs twice.
func init() {
	dir := os.Getenv(standInVariable)
	if dir == "" || len(os.Args) < 2 || os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		return
	}
	_ = os.Unsetenv(standInVariable)
	if os.Args[1] == standInProbe {
		os.Exit(0)
	}
	k := &kit{Dir: dir}
	if err := k.load(); err != nil { // with no kit, nobody is watching for a refusal
		fmt.Fprintf(os.Stderr, "tfsafe: %s is set, but names no directory of a running script: %v\n", standInVariable, err)
		os.Exit(statusRefused)
	}
	err := k.standIn(os.Args[1], os.Args[2:])
	if exit, ok := errors.AsType[tools.Exit](err); ok {
		os.Exit(int(exit))
	}
	if err != nil {
		k.refuse(err)
		os.Exit(statusRefused)
	}
	os.Exit(0)
}

// refuse tells the process that made the kit, and waits for it to end the script.
func (k *kit) refuse(reason error) {
	if os.WriteFile(k.path(kitStopped), []byte(advised(reason).Error()), 0o600) == nil {
		time.Sleep(stopPatience)
	}
	fmt.Fprintln(os.Stderr, "tfsafe:", reason)
}

func (k *kit) load() error {
	settings, err := os.ReadFile(k.path(kitSettings))
	if err != nil {
		return err
	}
	return json.Unmarshal(settings, k)
}

// probed is set once this executable is known to be fit for a stand-in.
var probed atomic.Bool

// probe starts this executable as a stand-in that does nothing. Other packages are
// initialised before this one, and what they print would pass for a tool's answer.
func probe(self string, k *kit) error {
	if probed.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, standInProbe)
	cmd.Env = append(os.Environ(), standInVariable+"="+k.Dir)
	cmd.WaitDelay = killGrace
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s cannot be started again: %w", self, err)
	}
	if len(out) > 0 {
		return fmt.Errorf("%s writes to standard output before main, which would pass for a tool's answer", self)
	}
	probed.Store(true)
	return nil
}

func (k *kit) standIn(name string, args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	h := host{cmd: &Cmd{Interpreters: k.Interpreters}}
	p := shell.Process{Args: args, Dir: dir, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	switch {
	case name == kitStart:
		return k.printStart(h.resolver(p), args)
	case name == kitSource && len(args) > 0:
		return k.printSource(h.resolver(p), args[0])
	case name == kitSource:
		return nil
	case name == kitRun:
		return h.Run(context.Background(), p)
	}
	if installed := k.installed(h.resolver(p), name); installed != "" {
		p.Args = slices.Concat([]string{installed}, args)
		return h.Run(context.Background(), p)
	}
	return h.runTool(context.Background(), slices.Concat([]string{name}, args), p)
}

// installed finds a real tool in a directory that the script has put after the kit.
func (k *kit) installed(r *resolver, name string) string {
	dirs := slices.DeleteFunc(shell.SplitPath(r.getenv("PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, kitStart))
		return err == nil
	})
	r.env = append(r.env, "PATH="+strings.Join(dirs, string(os.PathListSeparator)))
	return r.locate(name)
}

// printStart prints the shell code that starts a command. That code takes the arguments
// from its own, so they stay as they are and no process stands between the two scripts.
func (k *kit) printStart(r *resolver, args []string) error {
	p, err := r.resolve(args)
	switch {
	case errors.Is(err, errDamaged):
		return err
	case err != nil || p.Method == Native || r.windows() && p.Method == Interpreter && p.copy == nil:
		fmt.Println(`exec "$@"`) // the shell starts it, or fails as it always would
		return nil
	case p.Method == Embedded:
		fmt.Println("exec", shell.Quote(k.path(kitRun)), `"$@"`)
		return nil
	}
	if p.copy != nil {
		k.learn(p.reach)
		if _, err := p.placeCopy(k); err != nil {
			return err
		}
	}
	words := slices.Concat([]string{filepath.ToSlash(p.Program)}, p.args[1:])
	for len(words) > 1 && len(args) > 0 && words[len(words)-1] == args[len(args)-1] {
		words = words[:len(words)-1]
		args = args[:len(args)-1]
	}
	for _, pair := range p.env {
		fmt.Println("export", shell.Quote(pair))
	}
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	fmt.Printf("shift %d\nexec %s \"$@\"\n", len(args), strings.Join(words, " "))
	return nil
}

// printSource prints the path of a cleaned copy, or nothing if the file will do as it is.
func (k *kit) printSource(r *resolver, name string) error {
	raw, _, err := readStart(shell.Sourced(r.dir, r.getenv("PATH"), name), shell.MaxScriptSize+1)
	if err != nil || len(raw) > shell.MaxScriptSize {
		return nil
	}
	text, err := shell.Clean(raw)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	reach := r.follow(name, text, "")
	if text == raw && !reach.startsFaulty {
		return nil
	}
	k.learn(reach)
	file, err := writeCopy(k.Dir, withSource(k.relay(text), shell.Quote(name)+` "$0"`))
	fmt.Print(filepath.ToSlash(file))
	return err
}
