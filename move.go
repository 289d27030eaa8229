package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Destination is where [Engine.Move] puts a state. Its fields mean what those of a
// [Deployment] do.
type Destination struct {
	Backend   backend.Config
	Workspace string
}

// Move takes the state from where the deployment says it is to a destination that
// holds no other. Later calls must name that destination, and pass the Result's
// Receipt. If Move fails, nothing is lost: call it again.
//
// The old place is left with no resources, and a note that makes each call aimed at
// it fail with [ErrBackendChanged], even one without a receipt. So Move must be able
// to write to both.
func (e *Engine) Move(ctx context.Context, d Deployment, to Destination) (Result, error) {
	return e.do(ctx, d, maintaining, func(r *run, ctx context.Context) error {
		m := &move{run: r, from: Destination{d.Backend, d.Workspace}, to: to}
		return r.steps(ctx, r.ensureBinary, r.prepareModule, m.look, m.closeSource, m.deliver, m.emptySource)
	})
}

// movedNote takes the owner's place in a state that has been moved away. No owner
// looks like it, as an owner has no spaces.
type movedNote struct{ to, owner string }

const movedFormat = "moved to %s by %s"

func (n movedNote) String() string { return fmt.Sprintf(movedFormat, n.to, n.owner) }

func noteIn(state *statefile.State) (note movedNote, moved bool) {
	_, err := fmt.Sscanf(state.Text(generate.OwnerOutput), movedFormat, &note.to, &note.owner)
	return note, err == nil
}

// movedAway is the incident for a state that holds a note.
func (r *run) movedAway() *IncidentError {
	incident := &IncidentError{
		Reason:  string(fault.BackendChanged),
		Token:   "start-over-" + digest.Of(r.receipt.Owner, r.state.Lineage, strconv.FormatUint(r.state.Serial, 10)),
		problem: "the state has been moved from here to another backend or workspace",
		remedy:  "Name that one, or start over here and create everything again",
	}
	if r.state.HasObjects() {
		incident.problem = "a move of the state to another backend or workspace has begun"
		incident.remedy = "Repeat that move, or make sure that its destination is not used and go on here"
	}
	return incident
}

// hollow reports whether a state holds nothing but its owner or a note.
func hollow(state *statefile.State) bool {
	_, owned := state.Outputs[generate.OwnerOutput]
	return state.Empty() || owned && len(state.Outputs) == 1 && len(state.Resources) == 0
}

// move never leaves two states that a deployment would accept: the source is closed
// before the destination is filled, and emptied only after that has been read back.
type move struct {
	*run
	from, to Destination

	note          movedNote
	source, found *statefile.State // at from and at to
	resumed       bool
}

func (m *move) look(ctx context.Context) error {
	if err := m.switchTo(ctx, m.to); err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	m.found, m.note = m.state, movedNote{to: m.location.Identity, owner: generate.OwnerValue(m.deployment.ID)}
	if err := m.switchTo(ctx, m.from); err != nil {
		return err
	}
	if note, _ := noteIn(m.state); note == m.note {
		m.resumed = true
	} else if err := m.checkState(ctx); err != nil {
		return err
	}
	m.source = m.state
	return m.checkDestination()
}

func (m *move) checkDestination() error {
	_, left := noteIn(m.found)
	_, closed := noteIn(m.source)
	related := m.found.Lineage == m.source.Lineage
	switch {
	case m.resumed && hollow(m.source) && !related:
		return fault.StateLost.Errorf("the state (lineage %s) was moved to this destination, and is gone from it: restore it there", m.source.Lineage)
	case m.found.Empty() && (!related || m.found.Serial <= m.source.Serial), related && (left || closed || m.found.SameObjects(m.source)):
		return nil
	case related:
		return fault.StateOwned.Errorf("the destination holds a copy of this state that tracks other objects (serial %d, against %d here): "+
			"remove the copy that is wrong", m.found.Serial, m.source.Serial)
	default:
		return fault.StateOwned.Errorf("the destination holds an unrelated state (lineage %s): choose another, or remove that state", m.found.Lineage)
	}
}

func (m *move) closeSource(ctx context.Context) error {
	if m.resumed || hollow(m.source) {
		return nil
	}
	err := m.pushOwned(ctx, m.source, m.note.String())
	m.source = m.state
	return err
}

func (m *move) deliver(ctx context.Context) error {
	if err := m.switchTo(ctx, m.to); err != nil {
		return err
	}
	m.found = m.state
	if err := m.checkDestination(); err != nil {
		return err
	}
	if !hollow(m.source) && !m.arrived() {
		if err := m.fill(ctx); err != nil {
			return err
		}
	}
	return m.steps(ctx, m.checkContents, m.publish)
}

// arrived reports whether an earlier call has filled the destination.
func (m *move) arrived() bool {
	_, left := noteIn(m.found)
	return m.found.Lineage == m.source.Lineage && !left && m.found.Serial > m.source.Serial
}

func (m *move) fill(ctx context.Context) error {
	if err := errors.Join(m.createWorkspace(ctx), createPrivately(m.location.File)); err != nil {
		return err
	}
	// Where there is no record at all, a push gets a new lineage. A second keeps its own.
	if m.found.Lineage == "" && m.location.File == "" {
		if err := m.push(ctx, statefile.Blank(newToken(), 1).Raw); err != nil {
			return err
		}
	}
	moved := *m.source
	moved.Serial = max(moved.Serial, m.found.Serial)
	if err := m.pushOwned(ctx, &moved, m.note.owner); err != nil {
		return err
	}
	if m.state.Lineage != moved.Lineage || !m.state.SameObjects(&moved) {
		return fault.BackendUnreachable.Errorf("the destination did not keep the state that it was given; the source still has it")
	}
	return nil
}

func (m *move) emptySource(ctx context.Context) error {
	if hollow(m.source) {
		return nil
	}
	if err := m.switchTo(ctx, m.from); err != nil {
		return err
	}
	if note, _ := noteIn(m.state); note != m.note || !m.state.Same(m.source) {
		m.notify(ctx, "not emptying the old state, which has changed: it is the destination under another name, or is in use again")
		return nil
	}
	return m.pushOwned(ctx, statefile.Blank(m.state.Lineage, m.state.Serial), m.note.String())
}

// pushOwned stores the snapshot after state, with that owner, and reads it back.
func (r *run) pushOwned(ctx context.Context, state *statefile.State, owner string) error {
	data, err := state.WithText(generate.OwnerOutput, owner)
	if err == nil {
		err = r.push(ctx, data)
	}
	if err != nil {
		return err
	}
	return r.readState(ctx)
}

func (r *run) push(ctx context.Context, state []byte) error {
	file := r.path("pushed.tfstate")
	defer os.Remove(file)
	if err := os.WriteFile(file, state, 0o600); err != nil {
		return err
	}
	return r.workdir.PushState(ctx, file)
}

// switchTo aims the run at another state, and reads it.
func (r *run) switchTo(ctx context.Context, place Destination) (err error) {
	r.deployment.Backend, r.deployment.Workspace = place.Backend, place.Workspace
	r.computedBackend, r.workspaceSeen, r.workspaceMissing = false, false, false
	if r.backendSettings, err = backendSettings(r.deployment); err != nil {
		return err
	}
	r.hide(redact.InSettings(r.backendSettings)...)
	return r.steps(ctx, r.locateState, r.initialize, r.readState)
}
