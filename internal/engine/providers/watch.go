package providers

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Apply is a saved plan that is about to be applied.
type Apply struct {
	Store *statestore.Store
	// From is the state that the plan was made from.
	From *statefile.State
	// Workdir has the plan, whose Changes include the Creates.
	Workdir *exec.Workdir
	Changes []exec.Change
	Creates []Create
}

// Watch is the gateways of one apply. The zero value records nothing.
type Watch struct {
	// Header and PlannedState are for the guard.
	Header       *recording.Header
	PlannedState []byte

	store    *statestore.Store
	listener *gateway.Listener
	// creates and alterations are the header's creates and changes, in the same order.
	creates     []Create
	alterations []alteration
	// writes has the plan for each of both, and unseen maps the addresses that pass no gateway to their indexes.
	writes []planfile.Write
	unseen map[string]int
	key    redact.Key
}

// BeginApply readies the providers for an apply. It puts them behind gateways that record it, if
// it has work for a provider, could leave a lock behind, or is to drain after a cancel.
func (l *Lease) BeginApply(ctx context.Context, a Apply) (Watch, error) {
	if l.lending != nil {
		l.lending.BeginApply()
	}
	if err := l.request.serveProvisioners(ctx, a.Changes); err != nil {
		return Watch{}, err
	}
	mayLeaveLock := len(a.Changes) > 0 && a.Store.OutlivesHolder()
	drains := len(a.Changes) > 0 && l.request.config().Drain() > 0
	if len(l.providers) == 0 || !a.reachesProviders() && !mayLeaveLock && !drains {
		return Watch{}, nil
	}
	executable, whyNot, err := l.request.launcherForGateways(l.gateway)
	if whyNot != "" {
		if err == nil && drains {
			a.Store.Run.Report.Notify(ctx, "a cancel would stop the changes in flight at once, in spite of Grace, since %s", whyNot)
		}
		if err == nil && slices.ContainsFunc(a.Creates, func(c Create) bool { return !c.StateOnly() }) {
			a.Store.Run.Report.Notify(ctx, "creates are not recorded, since %s: after a kill, a person has to find their objects and free the lock", whyNot)
		}
		return Watch{}, err
	}
	w := Watch{Header: &recording.Header{}, store: a.Store}
	saved := a.readPlan(ctx)
	if a.Store.Module.Encrypts() && a.reachesProviders() {
		w.key = redact.Key(rand.Text())
		if w.Header.WrappedKey, err = a.Store.Wrap(ctx, w.key); err != nil {
			return Watch{}, fmt.Errorf("encrypting the key for the providers' answers: %w", err)
		}
	}
	var recorded map[string]bool
	if w.listener, recorded, err = l.record(ctx, executable); err != nil {
		return Watch{}, err
	}
	if a.reachesProviders() {
		w.fillHeader(a, saved, recorded)
	}
	return w, nil
}

func (a Apply) reachesProviders() bool {
	return len(a.Creates) > 0 || slices.ContainsFunc(a.Changes, func(c exec.Change) bool { return altersObject(c.Action) })
}

func (a Apply) readPlan(ctx context.Context) planfile.Saved {
	saved, err := planfile.ReadSaved(a.Store.Run.Dir.Path(secretfile.Plan))
	updates := slices.ContainsFunc(a.Changes, func(c exec.Change) bool { return c.Action == exec.Update })
	if err == nil || len(a.Creates) == 0 && !updates {
		return saved
	}
	shown, err := a.Workdir.ShowPlan(ctx)
	if err == nil {
		saved, err = planfile.SavedFromShown(shown)
	}
	if err != nil {
		a.Store.Run.Report.Notify(ctx, "after a kill, this apply's objects can be named but not recovered: %v", err)
	}
	return saved
}

// Close is for when the apply is over, or was never started.
func (w Watch) Close() {
	if w.listener != nil {
		w.listener.Close()
	}
}

// During answers the gateways while apply runs. ctx should outlast that one's own.
func (w Watch) During(ctx context.Context, recorder *recording.Recorder, apply func()) {
	if w.listener == nil {
		apply()
		return
	}
	run := w.store.Run
	files := journal.Files(run.Dir.Path())
	recorder.Retries = stashRetries
	h := newHost(files, w.creates, w.alterations)
	h.ctx = ctx
	h.recorder = recorder
	h.disk = run.Dir.Recordings()
	h.key = w.key
	h.writes = w.writes
	h.unseen = w.unseen
	h.secrets = run.Secrets.Redactor(inputs.Marked)
	h.heldLock = sync.OnceValues(func() (string, error) {
		if !w.store.OutlivesHolder() {
			return "", nil
		}
		return w.store.HeldLock(ctx)
	})
	stop := w.listener.Serve(h)
	defer func() {
		stop()
		<-h.lastStashed()
		h.journal.Close()
		if h.lockErr != nil {
			run.Report.Notify(ctx, "the apply's lock was not noted, so a kill would have left it for a person to free: %v", h.lockErr)
		}
	}()
	apply()
}
