package simulation

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// toRecord returns what the gateways will record of a plan, or nil if there are none.
func (w *world) toRecord(p *plan) (header *recording.Header, plannedState []byte) {
	if !w.hasGateways {
		return nil, nil
	}
	header = &recording.Header{}
	for _, change := range p.Changes {
		r := p.resources[change.Address]
		if ledger.Creates(change.Action) && !r.unrecorded {
			create := recording.Create{Address: change.Address, Provider: "provider"}
			create.CreateBeforeDestroy = r.createBeforeDestroy && p.refreshed.current(r.address) >= 0
			header.Creates = append(header.Creates, create)
		}
		if change.MovedFrom != "" {
			header.MovedFrom = append(header.MovedFrom, change.MovedFrom)
		}
	}
	for _, e := range p.toDelete() {
		old := e.known()
		header.Changes = append(header.Changes, recording.Change{Create: recording.Create{Address: e.address}, Fingerprint: old.Fingerprint, Deposed: old.Deposed})
	}
	if !slices.Equal(p.refreshed.entries, p.base.entries) {
		plannedState = w.file(p.refreshed)
	}
	return header, plannedState
}

// toDelete returns the entries that the plan may delete through a gateway.
func (p *plan) toDelete() []entry {
	return slices.DeleteFunc(slices.Clone(p.refreshed.entries), func(e entry) bool {
		deletes := func(c exec.Change) bool {
			return c.Address == e.address && (c.Action == exec.Delete || c.Action == exec.Replace)
		}
		return p.resources[e.address].unrecorded || !slices.ContainsFunc(p.Changes, deletes)
	})
}

// noteDelete reports whether the delete may begin, and then records its answer.
func (t *terraform) noteDelete(deleted entry) bool {
	index := slices.IndexFunc(t.plan.toDelete(), func(e entry) bool { return e.object == deleted.object && e.address == deleted.address })
	if t.run.header == nil || index < 0 {
		return true
	}
	hasCreates := len(t.run.header.Creates) > 0
	if t.hostIsDead || hasCreates && t.recorder.Note(context.Background()) != nil {
		return false
	}
	deleted.object.exists = deleted.object.exists && deleted.object.stateOnly
	t.run.deleted = append(t.run.deleted, deleted)
	t.storeAnswer(len(t.run.header.Creates)+index, recording.Answer{})
	return true
}

// recordedIndex returns the place in the run's header of the create that a receipt shows so, or -1.
func (r *run) recordedIndex(shown string) int {
	if r.header == nil {
		return -1
	}
	return slices.IndexFunc(r.header.Creates, func(c recording.Create) bool { return hide(c.Address) == shown })
}

// noteLock notes the run's own ID as that of its lock.
func (t *terraform) noteLock() {
	if t.run.header == nil {
		return
	}
	mishapsBefore := t.mishaps
	t.recorder.NoteLock(context.Background(), t.run.id)
	t.run.lockNoted = t.mishaps == mishapsBefore
}

// noteCreate reports whether the create may begin.
func (t *terraform) noteCreate(r resource) bool {
	index := t.run.recordedIndex(hide(r.address))
	if index < 0 {
		return true
	}
	if t.hostIsDead {
		return false
	}
	t.run.answerItems[hide(r.address)] = t.recorder.AnswerName(index)
	return t.recorder.Note(context.Background(), index) == nil
}

// noteAnswer records the provider's answer to a create. made is nil if that has made nothing.
func (t *terraform) noteAnswer(r resource, made *entry, failed bool) {
	index := t.run.recordedIndex(hide(r.address))
	if index < 0 {
		return
	}
	answer := recording.Answer{Failed: failed}
	if made != nil {
		attributes := strconv.Quote(labelled[made.label].id)
		if r.identity != noID {
			attributes = `{"id":` + attributes + `}`
		}
		answer.Object = &statefile.Returned{SchemaVersion: uint64(len(t.answered)), Attributes: json.RawMessage(attributes)}
		t.answered = append(t.answered, *made)
		t.run.made[hide(r.address)] = *made
	}
	t.storeAnswer(index, answer)
}

func (t *terraform) storeAnswer(index int, answer recording.Answer) {
	data, _ := json.Marshal(answer)
	t.machine.items.put(t.recorder.AnswerName(index), data, t.now())
	if !t.hostIsDead {
		t.recorder.StashAnswer(context.Background(), index, data)
	}
}

// requireDeleted holds for each entry that recovery takes out of a state.
func (w *world) requireDeleted(e entry) {
	for _, r := range w.runs {
		if slices.ContainsFunc(r.deleted, func(deleted entry) bool { return deleted.object == e.object && deleted.address == e.address }) {
			return
		}
	}
	w.violate("recovery has removed %s, which no apply has deleted", e.address)
}
