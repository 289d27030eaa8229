package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

type items map[string][]byte

// shelf is a disk's items or the stash's, as one call reaches them.
type shelf struct {
	*call
	items items
	at    point
}

func (s shelf) Put(_ context.Context, name string, data []byte) error {
	return s.write(s.at, func() error {
		s.items[name] = data
		return nil
	})
}

func (s shelf) Delete(_ context.Context, name string) error {
	return s.write(s.at, func() error {
		delete(s.items, name)
		return nil
	})
}

func (s shelf) Get(_ context.Context, name string) ([]byte, error) {
	if s.at == atStash && s.reach(atStashRead) == refuse {
		return nil, errRefused
	}
	if data, exists := s.items[name]; exists {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (s shelf) List(context.Context) ([]string, error) {
	if s.at == atStash && s.reach(atStashRead) == refuse {
		return nil, errRefused
	}
	return slices.Sorted(maps.Keys(s.items)), nil
}

func (c *call) shelves() recording.DiskAndStash {
	shelves := recording.DiskAndStash{Disk: shelf{c, c.machine.items, atNote}}
	if c.stash != nil {
		shelves.Stash = shelf{c, c.stash, atStash}
	}
	return shelves
}

func (c *call) receipts() guard.ReceiptStash {
	if c.stash == nil {
		return nil
	}
	return c
}

func (c *call) GetReceipt(context.Context) (ledger.Receipt, error) {
	if c.reach(atStashRead) == refuse {
		return ledger.Receipt{}, errRefused
	}
	return c.stashedReceipt, nil
}

func (c *call) PutReceipt(_ context.Context, receipt ledger.Receipt) error {
	return c.write(atStash, func() error {
		c.stashedReceipt = receipt
		return nil
	})
}

func (w *world) gone(_ context.Context, name string) (bool, error) {
	return !slices.ContainsFunc(w.machines[:], func(m machine) bool { return m.name == name }), nil
}

// file stands for a state's text.
func (w *world) file(s *state) []byte {
	w.files = append(w.files, s)
	return strconv.AppendInt(nil, int64(len(w.files)-1), 10)
}

func (c *call) Parse(_ context.Context, data []byte) (guard.State, error) {
	i, err := strconv.Atoi(string(data))
	return c.show(c.files[i]), err
}

func (c *call) ReadRescued() ([]byte, error) {
	switch {
	case c.machine.rescued == nil:
		return nil, fs.ErrNotExist
	case c.machine.rescuedCut:
		return []byte("{"), nil
	}
	return c.file(c.machine.rescued), nil
}

func (c *call) Unwrap(context.Context, []byte) (redact.Key, error) { return "", errors.ErrUnsupported }

// With finds an addition's entry by the index in its schema version.
func (c *call) With(from guard.State, additions []statefile.Addition) (guard.State, error) {
	return c.show(c.documents[from.Document].with(func(s *state) {
		for _, a := range additions {
			if old := s.current(a.Address); old >= 0 && a.KeepsOld {
				s.entries[old].deposed = true
			} else if old >= 0 {
				s.entries = slices.Delete(s.entries, old, old+1)
			}
			e := c.answered[a.SchemaVersion]
			if e.tainted != a.Tainted || e.address != a.Address {
				c.violate("%s was recovered as %s, tainted: %t", e.address, a.Address, a.Tainted)
			}
			s.entries = append(s.entries, e)
		}
	})), nil
}

func (c *call) Free(_ context.Context, id string) error {
	return c.write(atUnlock, func() error {
		if holder := c.backend.holder; holder != nil && holder.runID == id {
			if holder.applying {
				c.violate("the lock of a live apply was freed")
			}
			c.backend.holder = nil
		}
		return nil
	})
}

// toRecord is what the gateways will record of a plan.
func (c *call) toRecord(p plan) (header *recording.Header, planned []byte) {
	if !c.records {
		return nil, nil
	}
	header = &recording.Header{}
	for _, change := range p.Changes {
		if r := p.resources[change.Address]; ledger.Creates(change.Action) && !r.unrecorded {
			create := recording.Create{Address: change.Address, Provider: "provider"}
			create.KeepsOld = r.createBeforeDestroy && p.refreshed.current(r.address) >= 0
			header.Creates = append(header.Creates, create)
		}
		if change.MovedFrom != "" {
			header.MovedFrom, planned = append(header.MovedFrom, change.MovedFrom), c.file(p.refreshed)
		}
	}
	return header, planned
}

// note returns the function that records the create's answer, or nil if it must not begin.
func (t *terraform) note(r resource) (answer func(made *entry, failed bool)) {
	from := origin{t.runID, hide(r.address)}
	t.inDoubt[from] = true
	if t.header == nil || r.unrecorded {
		return func(*entry, bool) {}
	}
	i := slices.IndexFunc(t.header.Creates, func(c recording.Create) bool { return c.Address == r.address })
	if t.hostIsDead || t.recorder.Note(context.Background(), i) != nil {
		return nil
	}
	return func(made *entry, failed bool) {
		answer := recording.Answer{Failed: failed}
		if made != nil {
			attributes := strconv.Quote(labelled[made.label].id)
			if r.identity != noID {
				attributes = `{"id":` + attributes + `}`
			}
			answer.Object = &statefile.Returned{SchemaVersion: uint64(len(t.answered)), Attributes: json.RawMessage(attributes)}
			t.answered = append(t.answered, *made)
		}
		data, _ := json.Marshal(answer)
		name := t.recorder.AnswerName(i)
		if t.machine.items[name] = data; !t.hostIsDead {
			t.recorder.StashAnswer(context.Background(), i, data)
		}
		t.inDoubt[from] = t.stash != nil && t.stash[name] == nil
	}
}

// damageItem deletes one of the items, or cuts it short.
func (w *world) damageItem(from items, pick int) {
	names := slices.Sorted(maps.Keys(from))
	if len(names) == 0 {
		return
	}
	if name := names[pick%len(names)]; pick < 12 {
		delete(from, name)
	} else {
		from[name] = append([]byte("{"), from[name][:len(from[name])/2]...)
	}
}

// hasRecordingOf reports whether a machine can get at all that was recorded of a run.
func (w *world) hasRecordingOf(run *call, m *machine) bool {
	return run.header != nil && !w.muddled && (run.machineName == m.name || w.stash != nil)
}

// requireOnlyDoubtsNamed holds for each unknown outcome.
func (c *call) requireOnlyDoubtsNamed(named []origin) {
	for _, from := range named {
		run := c.appliers[from.run]
		if run == nil || !c.hasRecordingOf(run, c.machine) || c.inDoubt[from] {
			continue
		}
		if slices.ContainsFunc(run.header.Creates, func(create recording.Create) bool { return hide(create.Address) == from.address }) {
			c.violate("%v is named, though its create never began or was answered", from)
		}
	}
}

// requireLockToNeedAPerson holds whenever one frees a lock for the machine.
func (w *world) requireLockToNeedAPerson(m *machine) {
	holder := w.backend().holder
	if holder == nil || !holder.lockNoted || !w.hasRecordingOf(holder, m) {
		return
	}
	if gone, _ := w.gone(context.Background(), holder.machineName); gone || holder.machineName == m.name {
		w.violate("a lock that was noted needs a person")
	}
}

// requireNothingKept holds once a machine has converged. A recording may outlast one call,
// if that has met a lock.
func (w *world) requireNothingKept(machine int) {
	kept := func() []string {
		return slices.Concat(slices.Sorted(maps.Keys(w.stash)), slices.Sorted(maps.Keys(w.machines[machine].items)))
	}
	if len(kept()) > 0 {
		if w.do(step{action: observe, machine: machine}); len(kept()) > 0 {
			w.violate("still kept: %s", kept())
		}
	}
}
