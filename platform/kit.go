package platform

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/sys/family"
)

// The names in a kit, beside those of the tools.
const (
	kitSettings = "settings.json"
	kitStopped  = "stopped"
	kitStart    = "tfsafe-start"
	kitSource   = "tfsafe-source"
	kitRun      = "tfsafe-run"
)

// stopInterval is how often a kit is looked at for a refusal.
const stopInterval = 20 * time.Millisecond

// kit is a private directory that gives a real shell what it lacks. It holds cleaned
// copies of scripts, and stand-ins: small scripts that call this executable.
type kit struct {
	Dir          string
	Interpreters map[string][]string
	// Variables hold the paths of faulty scripts.
	Variables []string
	// Functions are those that the scripts define.
	Functions []string
}

func (k *kit) learn(all *reach) {
	k.Variables = append(k.Variables, all.variables...)
	k.Functions = append(k.Functions, all.functions...)
}

func (k *kit) path(name string) string { return filepath.ToSlash(filepath.Join(k.Dir, name)) }

func (k *kit) remove() {
	if k != nil {
		_ = os.RemoveAll(k.Dir)
	}
}

// newKit tries a second place, since the temporary directory may be mounted noexec.
func (r *resolver) newKit(p plan) (k *kit, err error) {
	cache, _ := os.UserCacheDir() // without one, the same place is tried again
	for _, parent := range []string{os.TempDir(), cache} {
		k = &kit{Interpreters: r.Interpreters}
		k.learn(p.reach)
		k.Dir, err = os.MkdirTemp(parent, "tfsafe-")
		if err != nil {
			continue
		}
		if err = r.fill(k, p); err == nil {
			return k, nil
		}
		k.remove()
	}
	return nil, fault.NoInterpreter.Errorf("%s cannot be given what the script needs: %w; install the missing tools and mend the scripts, "+
		"or set TMPDIR to a directory from which programs may run", p.Program, err)
}

func (r *resolver) fill(k *kit, p plan) error {
	self, err := ownExecutable()
	if err != nil {
		return err
	}
	k.Dir, err = filepath.Abs(k.Dir)
	if err != nil {
		return err
	}
	if err := probe(self, k); err != nil {
		return err
	}
	variable := standInVariable + "=" + shell.Quote(filepath.ToSlash(k.Dir)) + " "
	call := func(name string) string { return shell.Quote(filepath.ToSlash(self)) + " " + name + ` "$@"` }
	bodies := map[string]string{
		kitStart:  "tfsafe_plan=$(" + variable + call(kitStart) + `) && eval "$tfsafe_plan"`,
		kitSource: "tfsafe_copy=$(" + variable + call(kitSource) + `) && printf %s "${tfsafe_copy:-$1}"`,
		kitRun:    variable + "exec " + call(kitRun),
	}
	for _, name := range tools.Names() {
		if r.lacksTool(name) && !slices.Contains(p.reach.optional, name) {
			bodies[name] = variable + "exec " + call(name)
		}
	}
	interpreter := p.Program
	if r.windows() || strings.ContainsAny(interpreter, " \t") {
		interpreter = "/bin/sh"
	}
	if err := writeStandIns(k, interpreter, bodies); err != nil {
		return err
	}
	if _, err := exec.LookPath(k.path(kitStart)); err != nil && !r.windows() {
		return err
	}
	settings, _ := json.Marshal(k) // strings always encode
	return os.WriteFile(k.path(kitSettings), settings, 0o600)
}

func writeStandIns(k *kit, interpreter string, bodies map[string]string) error {
	// A child that is forked meanwhile would hold a file open for writing, and none could run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, body := range bodies {
		first := "#!" + interpreter
		// With -p, bash reads no BASH_ENV, whose output would join the answer. It also drops
		// SHELLOPTS, so the stand-ins that start programs go without.
		if filepath.Base(interpreter) == "bash" && !slices.Contains([]string{kitStart, kitRun, "env", "xargs"}, name) {
			first += " -p"
		}
		if err := os.WriteFile(k.path(name), []byte(first+"\n"+body+"\n"), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// ownExecutable refuses to name the program that has merely loaded this code.
func ownExecutable() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-buildmode" && setting.Value != "exe" && setting.Value != "pie" {
				return "", errors.New("this code was built as a library")
			}
		}
	}
	return os.Executable()
}

// onPath puts the kit last, so that a real tool that appears later wins.
func (k *kit) onPath(env []string) []string {
	path, _ := tools.Getenv(env, "PATH")
	if path == "" {
		return env
	}
	return append(slices.Clone(env), "PATH="+path+string(os.PathListSeparator)+k.Dir)
}

func (k *kit) relay(text string) string {
	return shell.Relay{Start: k.path(kitStart), Source: k.path(kitSource), Variables: k.Variables, Functions: k.Functions}.Apply(text)
}

// run runs a shell that uses the kit, and removes the kit after it. When a stand-in
// refuses, the whole script is ended, as no exit status would be a true answer.
func (k *kit) run(ctx context.Context, cmd *exec.Cmd) error {
	started, err := family.Start(cmd)
	if err != nil {
		k.remove()
		return err
	}
	defer started.WhenGone(k.remove)
	done := make(chan error, 1)
	go func() { done <- wait(ctx, cmd) }()
	ticker := time.NewTicker(stopInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			if refusal := k.refusal(); refusal != nil {
				started.KillRest()
				return refusal
			}
			return err
		case <-ticker.C:
		}
		if err := k.refusal(); err != nil {
			started.Kill()
			select {
			case <-done:
			case <-time.After(killGrace):
			}
			return err
		}
	}
}

func (k *kit) refusal() error {
	if reason, _ := os.ReadFile(k.path(kitStopped)); len(reason) > 0 {
		return fault.NoInterpreter.Errorf("the script was stopped: %s", reason)
	}
	return nil
}
