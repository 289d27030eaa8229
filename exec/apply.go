package exec

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// Stage is how far the change of a resource has come.
type Stage string

// The stages.
const (
	Started Stage = "started"
	Running Stage = "running"
	Done    Stage = "done"
	Failed  Stage = "failed"
)

// Progress is news of one resource during an apply. A replacement is reported as
// a delete and a create.
type Progress struct {
	Address string
	Action  Action
	Stage   Stage
	Elapsed time.Duration
}

// ApplyOptions are the choices of [Workdir.Apply].
type ApplyOptions struct {
	// Ephemeral passes the variables again, since a plan does not hold ephemeral
	// ones. It must be set only if the module declares some, or encrypts its state
	// with OpenTofu. Before OpenTofu 1.11 they are in Dir during the apply.
	Ephemeral bool
	// StateSize, in bytes, helps to keep enough disk free to rescue the state.
	StateSize int64
	// Parallelism is as in [PlanOptions].
	Parallelism int
	// OnProgress is called, on the caller's goroutine, as the apply proceeds.
	OnProgress func(Progress)
}

// Apply applies the saved plan, and returns Terraform's warnings. It does not start
// without room on the disk for Terraform's output, which stays in the private directory.
func (w *Workdir) Apply(ctx context.Context, options ApplyOptions) ([]Diagnostic, error) {
	args := append([]string{"apply", "-json", w.lockTimeout()}, parallelism(options.Parallelism)...)
	switch {
	case !w.features.NoApplyVariables && (options.Ephemeral || w.config.OpenTofu): // whose state encryption may use some
		args = append(args, w.varFile()...)
	case options.Ephemeral && w.config.VarFile != "":
		remove, err := w.autoloadVariables()
		if err != nil {
			return nil, fmt.Errorf("running apply: %w: %w", supervise.ErrNotStarted, err)
		}
		defer remove()
	}
	if w.features.ForgettingFailsDestroy {
		args = append(args, "-suppress-forget-errors")
	}
	s := &stream{onProgress: options.OnProgress, quoteSource: w.config.QuoteSource}
	files := journal.Files(w.config.PrivateDir)
	c := command{
		name: "apply", args: append(args, w.planFile()), stream: s,
		log: files.Log(), reserve: 2*options.StateSize + 4<<20, seal: journal.Seal,
		inspect: func(failed *Error) { failed.StackTrace = files.StackTrace() },
	}
	if w.config.OpenTofu {
		if err := os.WriteFile(files.ProviderLog(), nil, 0o600); err != nil {
			return nil, fmt.Errorf("running apply: %w: %w", supervise.ErrNotStarted, err)
		}
		c.env = map[string]string{"TF_LOG_PROVIDER": cmp.Or(w.config.Env["TF_LOG"], "ERROR"), "TF_LOG_PATH": files.ProviderLog()}
		defer appendFile(w.config.Env["TF_LOG_PATH"], files.ProviderLog())
	}
	_, err := w.run(ctx, c)
	return s.warnings(), err
}

// appendFile gives a log that the environment asks for what was sent elsewhere.
func appendFile(to, from string) {
	log, err := os.OpenFile(to, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	defer log.Close()
	if lines, err := os.Open(from); err == nil {
		_, _ = io.Copy(log, lines)
		_ = lines.Close()
	}
}

// autoloadVariables copies the variables to where they are read without a flag. The
// environment would not do, since the module's own files of variables outrank it.
func (w *Workdir) autoloadVariables() (remove func(), err error) {
	from, to := w.config.VarFile, filepath.Join(w.config.Dir, secretfile.AutoVariables)
	if !filepath.IsAbs(from) {
		from = filepath.Join(w.config.Dir, from)
	}
	if filepath.Ext(from) != ".json" {
		to = strings.TrimSuffix(to, ".json")
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return nil, err
	}
	return func() { _ = os.Remove(to) }, os.WriteFile(to, data, 0o600)
}
