package exec

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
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
	// ones. It must be set only if the module declares some.
	Ephemeral bool
	// StateSize, in bytes, helps to keep enough disk free to rescue the state.
	StateSize int64
	// OnProgress is called, on the caller's goroutine, as the apply proceeds.
	OnProgress func(Progress)
}

// Apply applies the saved plan, and returns Terraform's warnings. Whatever
// happens, it leaves a [Journal].
func (w *Workdir) Apply(ctx context.Context, options ApplyOptions) ([]Diagnostic, error) {
	args := []string{"apply", "-json", w.lockTimeout()}
	if options.Ephemeral || w.config.OpenTofu { // whose state encryption may use some
		args = append(args, w.varFile()...)
	}
	s := w.newStream()
	s.onProgress = options.OnProgress
	c := command{
		name: "apply", args: append(args, w.planFile()), stream: s,
		log: applyLog(w.config.PrivateDir), reserve: 2*options.StateSize + 4<<20,
	}
	if w.config.OpenTofu { // which tells of a provider's crash only in its log
		if err := os.WriteFile(w.providerLog(), nil, 0o600); err != nil {
			return nil, err
		}
		c.env = map[string]string{"TF_LOG_PROVIDER": "ERROR", "TF_LOG_PATH": w.providerLog()}
	}
	_, err := w.run(ctx, c)
	if failed, ok := errors.AsType[*Error](err); ok {
		failed.StackTrace = cmp.Or(failed.StackTrace, w.loggedCrash())
	}
	return s.warnings(), err
}

func (w *Workdir) providerLog() string { return w.private("providers.log") }

func (w *Workdir) loggedCrash() string {
	log, _ := os.ReadFile(w.providerLog()) // only OpenTofu has one
	return w.redactor.Text(wording.LoggedStackTrace(string(log)))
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

// Journal reads the record of the last apply. Without one, it is empty.
func (w *Workdir) Journal() (Journal, error) {
	log, s := applyLog(w.config.PrivateDir), w.newStream()
	if err := log.Lines(s.read); errors.Is(err, fs.ErrNotExist) {
		return Journal{}, nil
	} else if err != nil {
		return Journal{}, err
	}
	stderr, _ := os.ReadFile(log.Stderr()) // it adds only the stack trace
	j := Journal{Ended: s.summarised, PrintedState: s.dumped}
	j.StackTrace = cmp.Or(w.newError("apply", string(stderr)).StackTrace, w.loggedCrash())
	lost := map[string]bool{}
	for _, d := range s.diagnostics {
		// Terraform prints errors when all is over, with one exception.
		j.Ended = j.Ended || !d.Warning && !d.means(wording.InterimSaveFailed)
		j.Unsaved = j.Unsaved || d.Address == "" && d.means(wording.StateNotSaved)
		lost[d.Address] = lost[d.Address] || d.means(wording.ProviderLost)
	}
	j.Ended = j.Ended && !s.cutShort
	for address, stage := range s.creates {
		switch {
		case stage == Done && !lost[address]:
			j.Created = append(j.Created, address)
		// A provider that lives to report an error also reports what it made.
		case !j.Ended || lost[address] || lost[""]:
			j.Doubtful = append(j.Doubtful, address)
		}
	}
	slices.Sort(j.Created)
	slices.Sort(j.Doubtful)
	return j, nil
}

// DiscardJournal deletes the record of the last apply.
func (w *Workdir) DiscardJournal() {
	applyLog(w.config.PrivateDir).Remove()
	_ = os.Remove(w.providerLog())
}
