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
	// OnlyLock is set if the header is lost, or this is a copy from before any create. The notes then tell of the run's lock, and of nothing else.
	OnlyLock bool
	storage  DiskAndStash
}

// Contents is a recording with its answers read.
type Contents struct {
	ledger.RecordedRun
	// RefusedState is the state that the backend refused at the run's end, or nil.
	RefusedState []byte
	// PlannedState is the state that the run's plan started from, or nil if that was the stored one.
	PlannedState []byte

	// additions holds the objects that were made or updated, by address.
	additions map[string]statefile.Addition
}

// Read gets the answers. One that is damaged, or under another key, counts as not given.
func (r *Recording) Read(ctx context.Context, key redact.Key) (c Contents, err error) {
	c.RecordedRun = ledger.RecordedRun{
		Apply:        ledger.Apply{Run: r.Run.ID, BaseSerial: r.BaseSerial, ChangedObjects: r.ChangedObjects},
		Checkpointed: r.Run,
		MovedFrom:    r.MovedFrom,
		BaseContent:  r.BaseContent,
		Creates:      map[string]ledger.RecordedCreate{},
	}
	c.additions = map[string]statefile.Addition{}
	for i, create := range r.Creates {
		answer, err := r.answerToCreate(ctx, key, i)
		if err != nil {
			return c, err
		}
		recorded := ledger.RecordedCreate{Writable: create.writable(), Obstacle: create.Obstacle, KeepsOld: create.keepsOld(), Provisioned: create.Provisioned}
		recorded.Object.Address = create.Address
		switch {
		case answer == nil:
			recorded.Fate = ledger.Unanswered
		case answer.Object == nil:
			recorded.Fate = ledger.NotMade
		default:
			addition := create.addition(*answer)
			recorded.Fate = ledger.Made
			recorded.Object = addition.Object()
			if !answer.SecretID && !create.hasSensitiveID() {
				_ = json.Unmarshal([]byte(recorded.Object.ID), &recorded.ID) // An id that is not text is not shown.
			}
			addition.Tainted = answer.Failed
			c.additions[create.Address] = addition
		}
		c.Creates[create.Address] = recorded
	}
	if err := r.readChanges(ctx, key, &c); err != nil {
		return c, err
	}
	// The refused state is as Terraform wrote it, so the recording's key does not apply.
	c.RefusedState, err = r.storage.getJSON(ctx, itemName(r.Run.ID, refusedItem), "")
	if err != nil {
		return c, err
	}
	c.PlannedState, err = r.storage.getJSON(ctx, itemName(r.Run.ID, plannedItem), key)
	return c, err
}

// readChanges adds the updates and deletes that providers have carried out.
func (r *Recording) readChanges(ctx context.Context, key redact.Key, c *Contents) error {
	if len(r.Changes) == 0 {
		return nil
	}
	kept, err := r.storage.names(ctx)
	if err != nil {
		return err
	}
	answers := make([]*Answer, len(r.Changes))
	// A group's deletes count only once all of them have succeeded.
	unfinishedGroups := map[int]bool{}
	for i, change := range r.Changes {
		index := len(r.Creates) + i
		if kept[itemName(r.Run.ID, answerKind(index))] {
			answers[i], err = r.answer(ctx, key, index)
		}
		if err != nil {
			return err
		}
		if change.Group != 0 && !answers[i].hasDeleted() {
			unfinishedGroups[change.Group] = true
		}
	}
	for i, change := range r.Changes {
		answer := answers[i]
		recorded := ledger.RecordedChange{Address: change.Address, Deposed: change.Deposed, OldFingerprint: change.Fingerprint, OldAttributes: change.Attributes}
		switch {
		case answer == nil, unfinishedGroups[change.Group]:
		case answer.hasDeleted():
			c.Changes = append(c.Changes, recorded)
		case answer.Object != nil && change.writable():
			c.additions[change.Address] = change.addition(*answer)
			recorded.Updated = new(c.additions[change.Address].Object())
			c.Changes = append(c.Changes, recorded)
		}
	}
	return nil
}

func (a *Answer) hasDeleted() bool { return a != nil && a.Object == nil && !a.Failed }

// answerToCreate is like answer. A create that never began counts as answered with no object.
func (r *Recording) answerToCreate(ctx context.Context, key redact.Key, create int) (*Answer, error) {
	if r.Begun.Bit(create) == 0 {
		return &Answer{}, nil
	}
	return r.answer(ctx, key, create)
}

// answer returns nil if none is known.
func (r *Recording) answer(ctx context.Context, key redact.Key, index int) (*Answer, error) {
	data, err := r.storage.getJSON(ctx, itemName(r.Run.ID, answerKind(index)), key)
	if err != nil {
		return nil, err
	}
	var answer *Answer
	if err := json.Unmarshal(data, &answer); err != nil {
		return nil, nil // The answer is missing or damaged.
	}
	return answer, nil
}

// hasSensitiveID reports whether the plan marks the id, or the whole object, as sensitive.
func (c Create) hasSensitiveID() bool {
	return slices.ContainsFunc(c.Sensitive, func(path statefile.Path) bool { return len(path) == 0 || string(path[0].Value) == `"id"` })
}

// Edits returns what Terraform would have saved of the changes and the new objects.
func (c Contents) Edits(changes []ledger.RecoveredChange, recoveries []ledger.Recovery) (edits statefile.Edits) {
	for _, change := range changes {
		edits.Removals = append(edits.Removals, change.Old)
		if change.Updated {
			edits.Additions = append(edits.Additions, c.additions[change.Old.Address])
		}
	}
	for _, recovery := range recoveries {
		addition := c.additions[recovery.Address]
		addition.Tainted = addition.Tainted || recovery.Unprovisioned
		addition.KeepsOld = addition.KeepsOld && !recovery.Present
		edits.Additions = append(edits.Additions, addition)
	}
	return edits
}

// Prune deletes the refused state, and all answers but those to the creates at the needed addresses.
// The planned state goes with the last answer.
func (r *Recording) Prune(ctx context.Context, needed map[string]bool) error {
	kept := map[string]bool{headerItem: true, notesItem: true}
	for i, create := range r.Creates {
		if r.Begun.Bit(i) == 1 && needed[create.Address] {
			kept[answerKind(i)] = true
			kept[plannedItem] = true
		}
	}
	return r.storage.remove(ctx, r.Run.ID, func(kind string) bool { return !kept[kind] })
}
