package recording

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Recording is a run's header and notes.
type Recording struct {
	Header
	notes
	shelves DiskAndStash
}

// Contents is a recording with its answers read.
type Contents struct {
	ledger.RecordedRun
	// RefusedState and Planned are states of the run's own, or nil.
	RefusedState, PlannedState []byte

	additions map[string]statefile.Addition
}

// Read gets the answers. One that is damaged, or under another key, counts as not given.
func (r *Recording) Read(ctx context.Context, key redact.Key) (c Contents, err error) {
	c.RecordedRun = ledger.RecordedRun{
		Apply: ledger.Apply{Run: r.Run.ID, BaseSerial: r.BaseSerial, ChangedObjects: r.ChangedObjects}, Checkpointed: r.Run,
		MovedFrom: r.MovedFrom, Creates: map[string]ledger.RecordedCreate{},
	}
	c.additions = map[string]statefile.Addition{}
	for i, create := range r.Creates {
		recorded := ledger.RecordedCreate{Writable: create.Provider != "", KeepsOld: create.KeepsOld, Provisioned: create.Provisioned}
		recorded.Object.Address = create.Address
		switch answer, err := r.answer(ctx, key, i); {
		case err != nil:
			return c, err
		case answer == nil:
		case answer.Object == nil:
			recorded.Fate = ledger.NotMade
		default:
			addition := statefile.Addition{Address: create.Address, Provider: create.Provider, Returned: *answer.Object, Origin: create.Origin}
			if recorded.Fate, recorded.Object = ledger.Made, addition.Object(); !answer.SecretID && !create.marksID() {
				_ = json.Unmarshal([]byte(recorded.Object.ID), &recorded.ID) // only text is shown
			}
			addition.Tainted = answer.Failed
			c.additions[create.Address] = addition
		}
		c.Creates[create.Address] = recorded
	}
	if c.RefusedState, err = r.shelves.first(ctx, itemName(r.Run.ID, refusedItem), json.Valid); err != nil {
		return c, err
	}
	planned, err := r.shelves.first(ctx, itemName(r.Run.ID, plannedItem), opens(key))
	c.PlannedState, _ = key.Open(planned)
	return c, err
}

// answer has no object for a create that never began, and is nil if none is known.
func (r *Recording) answer(ctx context.Context, key redact.Key, create int) (answer *Answer, err error) {
	if r.Begun.Bit(create) == 0 {
		return &Answer{}, nil
	}
	data, err := r.shelves.first(ctx, itemName(r.Run.ID, answerKind(create)), opens(key))
	if plain, _ := key.Open(data); json.Unmarshal(plain, &answer) != nil {
		return nil, err
	}
	return answer, nil
}

func opens(key redact.Key) func([]byte) bool {
	return func(data []byte) bool {
		plain, _ := key.Open(data)
		return json.Valid(plain)
	}
}

func (c Create) marksID() bool {
	return slices.ContainsFunc(c.Sensitive, func(path statefile.Path) bool { return len(path) == 0 || string(path[0].Value) == `"id"` })
}

// Additions returns the objects as Terraform would have saved them.
func (c Contents) Additions(recoveries []ledger.Recovery) (additions []statefile.Addition) {
	for _, recovery := range recoveries {
		addition := c.additions[recovery.Address]
		addition.Tainted, addition.KeepsOld = addition.Tainted || recovery.Unprovisioned, addition.KeepsOld && !recovery.Present
		additions = append(additions, addition)
	}
	return additions
}

// Prune deletes the refused state and the answers that are not needed, and with the last of
// those the planned state.
func (r *Recording) Prune(ctx context.Context, needed map[string]bool) error {
	kept := map[string]bool{headerItem: true, notesItem: true}
	for i, create := range r.Creates {
		if r.Begun.Bit(i) == 1 && needed[create.Address] {
			kept[answerKind(i)], kept[plannedItem] = true, true
		}
	}
	return r.shelves.remove(ctx, r.Run.ID, func(kind string) bool { return !kept[kind] })
}
