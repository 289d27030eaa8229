package simulation

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine"
	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// This file implements the interfaces through which the engine's verbs reach the outside.

// SetUp implements [engine.Machine].
func (c *call) SetUp(context.Context, worktree.Fallback, workcopy.Place) (engine.Setup, error) {
	return engine.Setup{Module: module{c}, Store: c.source, Planner: &planner{store: c.source}, LastCheck: checkFile{c}, QuickCheck: neverQuick{}}, nil
}

// SetUpMove implements [engine.Machine].
func (c *call) SetUpMove(context.Context, engine.Destination) (source, destination guard.Store, err error) {
	return c.source, c.destination, nil
}

// module implements [engine.Module].
type module struct{ *call }

// Misplaced is asked as soon as the state has passed its check. It sends some calls round a second time.
func (m module) Misplaced(*statefile.State, string) (workcopy.Place, error) {
	m.notePassedCheck()
	if m.step.pick == 23 {
		return "elsewhere", nil
	}
	return "", nil
}

func (m module) Imports() bool            { return len(m.configuration.imports) > 0 }
func (module) PlaceToPin() string         { return "" }
func (module) Revision() string           { return "" }
func (module) Missing() error             { return nil }
func (module) Keep(context.Context) error { return nil }

// planner implements [engine.Planner].
type planner struct {
	*store
	supplied bool
}

func (p *planner) Supply(context.Context, providers.Use, guard.State, map[string]string) error {
	p.supplied = true
	return nil
}

func (p *planner) Release(context.Context)   { p.supplied = false }
func (*planner) Versions() map[string]string { return nil }

func (*planner) Describe(context.Context, *engineplan.Saved) error { return nil }

// Make reads the state for itself, as Terraform does. That need not be the one that was checked.
func (p *planner) Make(_ context.Context, checked guard.State, options engineplan.Options) (*engineplan.Saved, error) {
	p.requireProviders()
	switch {
	case p.reach(atPlan) == refuse:
		return nil, errRefused
	case p.backend.holder != nil:
		return nil, fault.StateLocked
	case p.backend.torn:
		return nil, statefile.ErrDamaged
	}
	base := p.backend.state()
	if p.frozen != nil {
		base = p.frozen
	}
	wanted := p.configuration
	if options.Destroy {
		wanted.destroy = true
	}
	made := makePlan(wanted, base)
	if made.importsMissing {
		p.troubled = true
		return nil, errors.New("cannot import an object that does not exist")
	}
	if len(options.Only) > 0 {
		if len(made.movedFrom) > 0 {
			return nil, errors.New("moved resource instances are excluded by targeting")
		}
		made.narrowTo(options.Only)
	}
	made.checked = p.documents[checked.Document]
	saved := &engineplan.Saved{
		Raw: made.Plan, From: checked, Destroy: options.Destroy, Targeted: len(options.Only) > 0,
		NeedsApply: options.Destroy || !made.changesNothing(),
	}
	p.plans[saved] = made
	p.decidedAt = p.now()
	p.machine.hasSeenWork = saved.NeedsApply
	return saved, nil
}

func (*planner) Assume(state guard.State, _ map[string]string) *engineplan.Saved {
	return &engineplan.Saved{From: state}
}

func (p *planner) Intent(saved *engineplan.Saved) ledger.Intent {
	if made, ok := p.plans[saved]; ok {
		return made.Intent
	}
	return ledger.Intent{Plan: saved.Raw, Shown: hide}
}

func (p *planner) PrepareApply(_, _ context.Context, saved *engineplan.Saved) (guard.Work, func(guard.Outcome), error) {
	p.requireProviders()
	made := p.plans[saved]
	header, plannedState := p.toRecord(made)
	p.prepareRun(saved, made, header)
	work := guard.Work{
		Intent: made.Intent, Recording: header, PlannedState: plannedState,
		Apply:         func(recorder *recording.Recorder) (guard.Ending, error) { return p.apply(made, recorder) },
		OutputsDiffer: func(context.Context) bool { return true },
	}
	return work, func(guard.Outcome) {}, nil
}

func (p *planner) requireProviders() {
	if !p.supplied {
		p.violate("Terraform was run without its providers")
	}
}

func (p *planner) Basis(state guard.State, _ map[string]string) (engineplan.Basis, error) {
	text := fmt.Appendf(nil, "%d %d %s %s", p.configuration.revision, len(p.configuration.imports), state.Backend, p.documents[state.Document])
	return sha256.Sum256(text), nil
}

// checkFile implements [engine.LastCheck]. No time passes in a history, so a check never grows too old.
type checkFile struct{ *call }

func (f checkFile) Find(basis engineplan.Basis, _ time.Duration, _ time.Time) (engineplan.Check, bool) {
	return engineplan.Check{}, f.machine.lastCheck != nil && *f.machine.lastCheck == basis
}

func (f checkFile) Save(_ engineplan.Check, basis engineplan.Basis) error {
	f.machine.lastCheck = &basis
	return nil
}

func (f checkFile) Forget() error {
	f.machine.lastCheck = nil
	return nil
}

// neverQuick implements [engine.QuickCheck]. The model has no calls to providers, so the twin tests the real one.
type neverQuick struct{}

func (neverQuick) Try(context.Context, guard.State, map[string]string) (*engineplan.Saved, error) {
	return nil, nil
}

func (neverQuick) Keep(context.Context, *engineplan.Saved, map[string]string) {}
func (neverQuick) Forget() error                                              { return nil }
