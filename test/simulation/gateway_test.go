package simulation

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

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
			create.KeepsOld = r.createBeforeDestroy && p.refreshed.current(r.address) >= 0
			header.Creates = append(header.Creates, create)
		}
		if change.MovedFrom != "" {
			header.MovedFrom = append(header.MovedFrom, change.MovedFrom)
			plannedState = w.file(p.refreshed)
		}
	}
	return header, plannedState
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
	data, _ := json.Marshal(answer)
	t.machine.items.put(t.recorder.AnswerName(index), data, t.now())
	if !t.hostIsDead {
		t.recorder.StashAnswer(context.Background(), index, data)
	}
}
