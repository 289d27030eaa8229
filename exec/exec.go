// Package exec runs one Terraform or OpenTofu command at a time in one working
// directory, under supervision.
//
// When a command's context ends, Terraform gets an interrupt and the grace period
// to save its state and unlock, then a second interrupt, and only then a kill. If
// the calling process dies, Terraform still stops in order. No process outlives a
// call, no secret goes into arguments, and errors carry Terraform's diagnostics.
//
// What a command reports is passed on as Terraform gave it. Most programs want the engine
// in package tfsafe, which adds installs, locking and the state checks, and hides secrets.
package exec

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Config describes a working directory and how to run commands in it.
type Config struct {
	// Binary is the absolute path of terraform or tofu.
	Binary string
	// OpenTofu must be set if Binary is OpenTofu.
	OpenTofu bool
	// Version is Binary's, and decides which flags it gets. Without it, commands
	// suit Terraform up to 1.14 and OpenTofu 1.11.
	Version string
	// Dir holds the root module. Terraform writes to it.
	Dir string
	// PrivateDir takes the saved plan and the commands' output, which hold
	// secrets. It must exist, and be used for this Dir alone. Empty it when you are done.
	PrivateDir string
	// Env is the whole environment. See [Environment]; nil means its base.
	Env map[string]string
	// MoreEnv, if set, is asked before each command for variables to lay over Env.
	MoreEnv func() map[string]string
	// VarFile is a file of input variables, if any.
	VarFile string
	// Grace is how long Terraform gets to stop. The default is 20 seconds.
	Grace time.Duration
	// LockTimeout is how long to wait for a state that is locked.
	LockTimeout time.Duration
	// QuoteSource gives diagnostics their Code and Values. Those can hold secrets, since
	// Terraform quotes even a sensitive variable whose validation fails.
	QuoteSource bool
	// OnOutput gets each line that get, init, plan, apply and the state repairs print for
	// people, as they run. Diagnostics come only in errors and results.
	OnOutput func(line string)
}

// Workdir runs commands in one directory. It is not safe for concurrent use.
type Workdir struct {
	config   Config
	features features.Set
}

// New returns a Workdir. It runs nothing.
func New(config Config) (*Workdir, error) {
	if !filepath.IsAbs(config.Binary) || !filepath.IsAbs(config.Dir) || !filepath.IsAbs(config.PrivateDir) {
		return nil, fault.Invalid.Errorf("exec.Config needs absolute paths in Binary, Dir and PrivateDir")
	}
	if config.Env == nil {
		config.Env = baseEnvironment(nil)
	}
	config.Grace = cmp.Or(config.Grace, supervise.DefaultGrace)
	return &Workdir{config: config, features: features.Of(config.OpenTofu, config.Version)}, nil
}

// Wait returns once no Terraform is running that an earlier process started with
// this private directory, and ends whatever that one left behind. If it has to
// wait, it first calls waiting, unless that is nil.
func Wait(ctx context.Context, privateDir string, waiting func()) error {
	for _, log := range []supervise.Log{commandLog(privateDir), journal.Files(privateDir).Log()} {
		if waiting != nil && log.Running() {
			waiting()
		}
		if err := log.Wait(ctx); err != nil {
			return fault.Canceled.Errorf("waiting for the Terraform of an earlier run to end: %w", err)
		}
	}
	commandLog(privateDir).Remove()
	return nil
}

func commandLog(privateDir string) supervise.Log {
	return supervise.Log(filepath.Join(privateDir, secretfile.CommandLog))
}

// command is one run of the binary.
type command struct {
	name string // for messages
	args []string
	env  map[string]string
	// stream, if set, reads standard output as -json messages.
	stream *stream
	// forPeople is set if standard output is text to pass on.
	forPeople bool
	// log, if set, is kept. Otherwise output is deleted after the command.
	log     supervise.Log
	reserve int64
	seal    string
	// inspect, if set, gets a failure before that is given its reason.
	inspect func(*Error)
	// otherwise is the reason for a failure that says nothing more precise.
	otherwise fault.Reason
}

// run returns standard output, unless a stream has read it.
func (w *Workdir) run(ctx context.Context, c command) ([]byte, error) {
	isApply := c.seal != ""
	if c.log == "" {
		c.log = commandLog(w.config.PrivateDir)
		defer c.log.Remove()
	}
	var more map[string]string
	if w.config.MoreEnv != nil {
		more = w.config.MoreEnv()
	}
	supervised := supervise.Command{
		Path: w.config.Binary, Args: c.args, Dir: w.config.Dir, Env: environ(w.config.Env, more, c.env),
		Log: c.log, Reserve: c.reserve, Seal: c.seal, Grace: w.config.Grace, MayLinger: !isApply,
	}
	show := w.config.OnOutput
	if c.stream != nil {
		c.stream.onText = show
		supervised.OnLine = c.stream.read
	} else if c.forPeople && show != nil {
		supervised.OnLine = func(line []byte) { show(string(line)) }
	}
	started := time.Now()
	result, err := supervise.Run(ctx, supervised)
	switch {
	case err != nil:
		return nil, fault.Of(err).Errorf("running %s: %w", c.name, err)
	case result.ExitCode != 0 && c.stream != nil:
		return nil, c.stream.holding.Explain(w.failure(ctx, c, result), started, isApply)
	case result.ExitCode != 0:
		return nil, w.failure(ctx, c, result)
	case c.stream != nil:
		return nil, nil
	}
	return os.ReadFile(c.log.Stdout())
}

// args builds the arguments of a command other than plan and apply. OpenTofu
// needs the variables for all of them, as a backend block may use some.
func (w *Workdir) args(words []string, rest ...string) []string {
	words = append(words, "-no-color")
	if w.config.OpenTofu {
		words = append(words, w.varFile()...)
	}
	return append(words, rest...)
}

// moduleArgs is like args, for a command that loads the modules.
func (w *Workdir) moduleArgs(words []string, rest ...string) []string {
	if w.features.ConstVariables && !w.config.OpenTofu {
		rest = append(w.varFile(), rest...)
	}
	return w.args(words, rest...)
}

func (w *Workdir) varFile() []string {
	if w.config.VarFile == "" {
		return nil
	}
	return []string{"-var-file=" + w.config.VarFile}
}

func (w *Workdir) lockTimeout() string { return "-lock-timeout=" + w.config.LockTimeout.String() }

func (w *Workdir) private(name string) string { return filepath.Join(w.config.PrivateDir, name) }

func (w *Workdir) dataFile(name string) string {
	dir := cmp.Or(w.config.Env["TF_DATA_DIR"], ".terraform")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(w.config.Dir, dir)
	}
	return filepath.Join(dir, name)
}
