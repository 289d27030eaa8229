package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// This file models the place beside a state, for the program that has no Checkpoint and no Stash.

// place is what a backend holds beside its state.
type place struct {
	// text is the receipt as it is stored, and version counts its changes.
	text    string
	receipt ledger.Receipt
	version int
	// items is nil unless the place is a whole stash, as on kubernetes.
	items *items

	deniesReads, deniesWrites bool
}

var errDenied = fmt.Errorf("%w: the login needs more rights", guard.ErrNoPlace)

// isDenial reports whether the error tells a person to grant those rights.
func isDenial(err error) bool { return err != nil && strings.Contains(err.Error(), errDenied.Error()) }

func (p *place) set(text string, receipt ledger.Receipt) {
	p.text = text
	p.receipt = receipt
	p.version++
}

func (w *world) keepsBeside() bool { return w.backend().place != nil }

// changePlace is a step that sets the places up, or a person who meddles with them.
func (w *world) changePlace(what action) {
	p := w.backend().place
	switch {
	case what == keepReceiptBeside:
		for _, b := range w.backends {
			b.place = &place{}
		}
	case what == keepStashBeside:
		for _, b := range w.backends {
			b.place = &place{items: newItems()}
		}
	case what == passReceiptBack:
		w.passesReceiptBack = true
	case p == nil:
	case what == grantPlace:
		for _, b := range w.backends {
			b.place.deniesReads = false
			b.place.deniesWrites = false
		}
	case what == loseReceipt:
		w.troubled = true
		w.noteDropped(p.receipt, ledger.Receipt{}, receiptLost)
		p.set("", ledger.Receipt{})
	default:
		w.troubled = true
		p.deniesReads = what == denyPlace
		p.deniesWrites = true
	}
}

// keptReceipt returns all that a new machine would get to know.
func (w *world) keptReceipt() ledger.Receipt {
	if !w.keepsBeside() {
		return w.status
	}
	found := w.backend().place.receipt
	if !w.passesReceiptBack {
		return found
	}
	return ledger.Open(deploymentID, w.status, ledger.LocalFacts{}, nil).JoinBeside(w.status, found).Receipt
}

// currentStash returns the caller's stash, or the one beside the state, or nil.
func (w *world) currentStash() *items {
	if w.keepsBeside() {
		return w.backend().place.items
	}
	return w.stash
}

// Beside implements [guard.Store].
func (s *store) Beside(context.Context) (guard.Beside, error) {
	p := s.backend.place
	if p == nil {
		return guard.Beside{}, guard.ErrNoPlace
	}
	beside := guard.Beside{Receipt: &receiptPlace{call: s.call, place: p}, ReadOnly: s.step.action == observe}
	if p.items != nil {
		beside.Recordings = placeItems{storage{s.call, p.items, atStash}, p}
		beside.ReadOnly = beside.ReadOnly && len(p.items.content) == 0
	}
	return beside, nil
}

// receiptPlace is a place as one call reaches it. It implements guard.ReceiptPlace.
type receiptPlace struct {
	*call
	place *place
	// versionRead is that of the last Get.
	versionRead int
}

func (r *receiptPlace) Get(context.Context) (string, error) {
	if r.reach(atBesideRead) == refuse {
		return "", errRefused
	}
	if r.place.deniesReads {
		r.wasDenied = true
		return "", errDenied
	}
	r.versionRead = r.place.version
	r.lastReceiptRead = r.place.receipt
	return r.place.text, nil
}

// Put is conditional only in a whole stash.
func (r *receiptPlace) Put(_ context.Context, text string) error {
	p := r.place
	if r.step.action == observe && p.items == nil {
		r.violate("a look has written the receipt beside the state")
	}
	receipt, err := ledger.Decode(text, deploymentID)
	if err != nil {
		r.violate("the receipt beside the state cannot be read: %v", err)
	}
	return r.write(atBesideWrite, func() error {
		isOvertaken := p.version != r.versionRead
		switch {
		case p.deniesWrites:
			r.wasDenied = r.wasDenied || r.step.action == move && p == r.destination.backend.place
			return errDenied
		case isOvertaken && p.items != nil:
			return fault.StateLocked
		case isOvertaken:
			r.noteDropped(p.receipt, receipt, receiptOverwritten)
		}
		p.set(text, receipt)
		if r.run != nil && receipt.HasUnsettled(r.run.id) {
			r.run.checkpointed = true
		}
		return nil
	})
}

func (r *receiptPlace) Delete(context.Context) error {
	return r.write(atBesideWrite, func() error {
		if r.place.deniesWrites {
			return errDenied
		}
		r.place.set("", ledger.Receipt{})
		if r.place.items != nil {
			clear(r.place.items.content)
		}
		return nil
	})
}

// placeItems are the recordings in a place, which may deny them.
type placeItems struct {
	storage
	place *place
}

func (p placeItems) Put(ctx context.Context, name string, data []byte) error {
	if p.place.deniesWrites {
		return errDenied
	}
	if p.run != nil && name == p.run.id+".header" {
		p.run.recordedBeside = p.place
	}
	return p.storage.Put(ctx, name, data)
}

func (p placeItems) Delete(ctx context.Context, name string) error {
	if p.place.deniesWrites {
		return errDenied
	}
	return p.storage.Delete(ctx, name)
}

func (p placeItems) Get(ctx context.Context, name string) ([]byte, error) {
	if p.place.deniesReads {
		return nil, errDenied
	}
	return p.storage.Get(ctx, name)
}

func (p placeItems) List(ctx context.Context) ([]string, error) {
	if p.place.deniesReads {
		return nil, errDenied
	}
	return p.storage.List(ctx)
}

// endBeside is the end of a call of that program.
func (c *call) endBeside() {
	receipt := c.guard.Receipt()
	isKept := c.backend().place.receipt.Equal(receipt)
	if c.passesReceiptBack && c.write(atStatus, func() error { return c.storeStatus(receipt) }) == nil {
		isKept = true
	} else if isKept {
		c.noteReceiptKept()
	}
	if isKept && c.passedCheck {
		c.machine.untoldCheckAt = 0
	}
}

// requireReceiptTakenAlong holds for each Move that has succeeded.
func (c *call) requireReceiptTakenAlong() {
	left := c.source.backend.place
	arrived := c.destination.backend.place
	c.noteMovedWithoutReceipt()
	if c.wasDenied || c.pauses > 0 {
		return
	}
	if left.text != "" && c.mishaps == 0 && !left.deniesWrites {
		c.violate("a move has left the receipt beside the old state")
	}
	if len(c.destination.lastAnswer.entries) == 0 {
		return
	}
	if incidentOnNewMachine(arrived.receipt, (&state{}).snapshot(c.destination.backend.name)) == nil {
		c.violate("a move has not taken the receipt along")
	}
	c.report(movedReceipt)
}

// requireRunBeside holds whenever Terraform begins to change anything.
func (c *call) requireRunBeside() {
	if c.run.plan == nil || !c.run.plan.creates() {
		return
	}
	hasRun := func(b *backend) bool { return b.place.receipt.Knows(c.run.id) }
	if !c.run.checkpointed || !slices.ContainsFunc(c.backends[:], hasRun) && !c.wasDropped(c.run) {
		c.violate("an apply that creates began, and the place beside the state lacks its run")
	}
}

// requireDenialToMatter holds for each call that fails for want of rights: it would create, or has a recording there.
func (c *call) requireDenialToMatter(err error) {
	creates := c.run != nil && c.run.plan != nil && c.run.plan.creates()
	hasRecordings := func(b *backend) bool { return len(b.place.items.names()) > 0 }
	switch {
	case creates && errors.Is(err, fault.Invalid):
		c.report(refusedWithoutPlace)
	case !creates && c.pauses == 0 && !slices.ContainsFunc(c.backends[:], hasRecordings):
		c.violate("a call that creates nothing has failed for want of the place: %v", err)
	}
}
