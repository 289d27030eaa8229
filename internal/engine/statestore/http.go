package statestore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
	"github.com/tfsafe/tfsafe/internal/state/location"
)

// ProofLock is the ID under which tfsafe locks an empty state for a moment, to prove that the place
// beside it is another, or asks for the holder of a lock. Freeing it harms nobody, so a call that meets it does.
const ProofLock = "7f5afe00-0000-4000-8000-000000000000"

// httpDriver makes the requests that Terraform has no command for.
type httpDriver struct{ genericDriver }

func (d httpDriver) delete(ctx context.Context) error {
	if _, err := d.deletable(ctx); err != nil {
		return err
	}
	if d.computed {
		return errComputedBackend
	}
	server, err := backendhttp.Connect(d.At, d.Run.Inputs.Env)
	if err != nil {
		return err
	}
	return server.Delete(ctx, "deleting the state", d.At.Setting("address"))
}

// lockDate asks the server itself, since before 1.15 Terraform passes on only the holder's ID.
func (d httpDriver) lockDate(ctx context.Context, lock *exec.LockError) time.Time {
	if !lock.Created.IsZero() {
		return lock.Created
	}
	server, err := backendhttp.Connect(d.evaluated(), d.Run.Inputs.Env)
	if err == nil {
		err = server.WhileLocked(ctx, ProofLock, "tfsafe asks who has the lock", func() error { return nil })
	}
	locked, held := errors.AsType[*backendhttp.LockedError](err)
	if !held || locked.Holder.ID != lock.ID {
		return time.Time{}
	}
	return locked.Holder.Created
}

func (d httpDriver) beside(ctx context.Context) (guard.Beside, error) {
	if err := d.activate(ctx); err != nil {
		return guard.Beside{}, err
	}
	at := d.evaluated()
	address, err := at.BesideAddress()
	if err != nil {
		return guard.Beside{}, backendhttp.Unreachable("finding the place beside the state", err)
	}
	server, err := backendhttp.Connect(at, d.Run.Inputs.Env)
	place := &secondAddress{store: d.Store, server: server, state: at.Setting("address"), address: address}
	return guard.Beside{Receipt: place, ReadOnly: d.OnlyLook}, err
}

// secondAddress keeps the receipt at the state's address with a suffix. A server may ignore the
// path, so nothing is written there until that is known to be another place.
type secondAddress struct {
	store          *Store
	server         *backendhttp.Server
	state, address string
	receiptDocument
	// separate is set once the place has been proved, as it was if it holds a receipt.
	separate bool
}

// Get implements [guard.ReceiptPlace].
func (p *secondAddress) Get(ctx context.Context) (string, error) {
	data, err := p.server.Get(ctx, "reading the receipt beside the state", p.address)
	if err != nil {
		return "", p.explain(err)
	}
	receipt, err := p.read(data)
	p.separate = receipt != ""
	return receipt, err
}

// Put implements [guard.ReceiptPlace]. It follows a Get.
func (p *secondAddress) Put(ctx context.Context, receipt string) error {
	if !p.separate {
		if err := p.prove(ctx); err != nil {
			return p.explain(err)
		}
	}
	return p.explain(p.write(ctx, receipt))
}

func (p *secondAddress) write(ctx context.Context, receipt string) error {
	err := p.server.Put(ctx, "storing the receipt beside the state", p.address, p.next(receipt))
	if errors.Is(err, fault.StateLocked) {
		return fault.BackendUnreachable.Errorf("%s; if it does so again, keep the receipt with Stash (--stash) or Checkpoint", err.Error())
	}
	return err
}

// Delete implements [guard.ReceiptPlace].
func (p *secondAddress) Delete(ctx context.Context) error {
	if receipt, err := p.Get(ctx); err != nil || receipt == "" {
		return err
	}
	err := p.server.Delete(ctx, "deleting the receipt beside the state", p.address)
	if errors.Is(err, errors.ErrUnsupported) {
		return p.Put(ctx, "")
	}
	return err
}

// prove succeeds if the two addresses answer differently. While both are empty, it first stores an
// empty state beside the real one. Under the lock that does no harm even if the two are one.
func (p *secondAddress) prove(ctx context.Context) error {
	bothEmpty, err := p.compare(ctx)
	if err != nil || !bothEmpty {
		return err
	}
	fill := func() error {
		if bothEmpty, err := p.compare(ctx); err != nil || !bothEmpty {
			return err
		}
		err := p.server.Put(ctx, "storing an empty state beside the real one", p.address, p.next(""))
		if errors.Is(err, fault.StateLocked) {
			return noPlace("the server takes the state's lock for that of the place beside it")
		}
		return err
	}
	err = p.server.WhileLocked(ctx, ProofLock, "tfsafe checks the place for its receipt", fill)
	if errors.Is(err, fault.StateLocked) {
		// Terraform names the holder, and waits for as long as the caller allows.
		return cmp.Or(p.store.Holder(ctx), guard.ErrStalePlan)
	}
	if err != nil {
		return err
	}
	if bothEmpty, err = p.compare(ctx); bothEmpty {
		return noPlace("the server accepts a write to the state's address with %s added, and does not keep it", location.BesideSuffix)
	}
	return err
}

// compare fails unless the two are empty or differ. It reads the state on both sides of the other
// place, since a write between two reads would make one place look like two.
func (p *secondAddress) compare(ctx context.Context) (bothEmpty bool, err error) {
	var answers [3][]byte
	for i, address := range []string{p.state, p.address, p.state} {
		if answers[i], err = p.server.Get(ctx, "comparing the state with the place beside it", address); err != nil {
			return false, err
		}
		answers[i] = bytes.TrimSpace(answers[i])
	}
	state := answers[0]
	beside := answers[1]
	switch {
	case !bytes.Equal(state, answers[2]):
		return false, guard.ErrStalePlan
	case len(state)+len(beside) == 0:
		return true, nil
	case bytes.Equal(state, beside):
		return false, noPlace("the server takes the state's address with %s added for the state itself", location.BesideSuffix)
	}
	_, err = p.read(beside)
	return false, err
}

func (p *secondAddress) explain(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return noPlace("%s; the login needs to read and write the state's address with %s added",
			strings.TrimSuffix(err.Error(), ": "+errors.ErrUnsupported.Error()), location.BesideSuffix)
	}
	return err
}
