package exec

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
// without room on the disk for a [Journal], and otherwise leaves one whatever happens.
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
	s, files := &stream{}, journal.Files(w.config.PrivateDir)
	if options.OnProgress != nil {
		s.onProgress = func(progress Progress) {
			progress.Address = w.keys.Address(progress.Address)
			options.OnProgress(progress)
		}
	}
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
	return w.hideIn(s.warnings()), err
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

// Journal is what the last apply is known to have done, also if the process that
// started it has died.
type Journal struct {
	// Ended is set if Terraform reached its end, with or without errors, and was
	// not killed or made to quit.
	Ended bool
	// Created lists the creates that succeeded.
	Created []string
	// Doubtful lists the creates that began and whose outcome nobody learnt.
	Doubtful []string
	// Unsaved is set if the backend did not take the final state.
	Unsaved bool
	// PrintedState is that state, if Terraform could not write it to
	// errored.tfstate either. It is then the only copy, and is not redacted.
	PrintedState []byte
	StackTrace   string
}

// Journal reads the record of the last apply. Without one, it is empty. Unless Ended
// is set, it may lack creates that began.
func (w *Workdir) Journal() (Journal, error) {
	account, err := journal.Files(w.config.PrivateDir).Read(false)
	j := Journal{
		Ended: account.Ended && account.Whole, Unsaved: account.Unsaved,
		PrintedState: account.PrintedState, StackTrace: w.redactor.Text(account.StackTrace),
	}
	for _, address := range slices.Sorted(maps.Keys(account.Creates)) {
		switch account.Creates[address].Outcome {
		case journal.Made:
			j.Created = append(j.Created, w.keys.Address(address))
		case journal.Unknown:
			j.Doubtful = append(j.Doubtful, w.keys.Address(address))
		}
	}
	return j, err
}

// DiscardJournal deletes the record of the last apply.
func (w *Workdir) DiscardJournal() { journal.Files(w.config.PrivateDir).Remove() }
