// Package watch sets up the recording of an apply, and serves its gateways while it runs.
package watch

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Request is a saved plan that is about to be applied.
type Request struct {
	Store *statestore.Store
	Lease *providers.Lease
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
	// creates are the header's, in the same order.
	creates []Create
	key     redact.Key
}

// Prepare puts the gateways in place, if the apply creates objects or could leave a lock behind.
func Prepare(ctx context.Context, r Request) (w Watch, err error) {
	if len(r.Creates) == 0 && (len(r.Changes) == 0 || !r.Store.OutlivesHolder()) || len(r.Lease.Versions()) == 0 {
		return Watch{}, nil
	}
	if why, err := r.Lease.WhyNotRecording(); why != "" {
		if err == nil && slices.ContainsFunc(r.Creates, func(c Create) bool { return !c.StateOnly() }) {
			r.Store.Run.Report.Notify(ctx, "creates are not recorded, since %s: after a kill, a person has to find their objects and free the lock", why)
		}
		return Watch{}, err
	}
	w = Watch{Header: &recording.Header{}, store: r.Store}
	saved := r.readPlan(ctx)
	if r.Store.Module.Encrypts() && len(r.Creates) > 0 {
		w.key = redact.Key(rand.Text())
		if w.Header.WrappedKey, err = r.Store.Wrap(ctx, w.key); err != nil {
			return Watch{}, fmt.Errorf("encrypting the key for the providers' answers: %w", err)
		}
	}
	listener, recorded, err := r.Lease.Record(ctx)
	if err != nil {
		return Watch{}, err
	}
	w.listener = listener
	keyed := tfconfig.KeyedProviders(r.Store.Module.Tree)
	for _, create := range r.Creates {
		if !recorded[create.Provider] {
			continue
		}
		planned := saved.Creates[create.Address]
		if keyed[create.Provider] { // a plan does not say which instance it is
			planned.Provider = ""
		}
		w.creates, w.Header.Creates = append(w.creates, create), append(w.Header.Creates, recording.Create{
			Address: create.Address, Provider: planned.Provider, Provisioned: create.Provisioned,
			Origin: statefile.Origin{Sensitive: planned.Sensitive, Dependencies: create.DependsOn, KeepsOld: planned.KeepsOld},
		})
	}
	for _, change := range r.Changes {
		if change.MovedFrom != "" && len(r.Creates) > 0 {
			w.Header.MovedFrom = append(w.Header.MovedFrom, change.MovedFrom)
		}
	}
	if len(w.Header.MovedFrom) > 0 && saved.State != nil {
		w.PlannedState = w.key.Seal(saved.State)
	}
	return w, nil
}

func (r Request) readPlan(ctx context.Context) planfile.Saved {
	saved, err := planfile.ReadSaved(r.Store.Run.Dir.Path(secretfile.Plan))
	if err == nil || len(r.Creates) == 0 {
		return saved
	}
	shown, err := r.Workdir.ShowPlan(ctx)
	if err == nil {
		saved, err = planfile.SavedFromShown(shown)
	}
	if err != nil {
		r.Store.Run.Report.Notify(ctx, "after a kill, this apply's objects can be named but not recovered: %v", err)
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
	h := newHost(files, w.creates)
	h.ctx, h.recorder, h.disk, h.key = ctx, recorder, run.Dir.Recordings(), w.key
	h.heldLock = sync.OnceValues(func() (string, error) {
		if !w.store.OutlivesHolder() {
			return "", nil
		}
		return w.store.HeldLock(ctx)
	})
	stop := w.listener.Serve(h)
	defer func() {
		stop()
		h.journal.Close()
		if h.lockErr != nil {
			run.Report.Notify(ctx, "the apply's lock was not noted, so a kill would have left it for a person to free: %v", h.lockErr)
		}
	}()
	apply()
}
