package simulation

import (
	"io/fs"
	"slices"

	engineplan "github.com/tfsafe/tfsafe/internal/engine/plan"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// machine is a disk, and the call that is paused on it, if any.
type machine struct {
	// name changes when the disk is lost.
	name string
	// site is what tfsafe can see of the machine. Two can have one host name.
	site  ledger.Site
	items *items
	facts ledger.LocalFacts
	// untoldCheckAt is the start of the last call that has seen a state, unless the status has got its receipt.
	untoldCheckAt moment

	// lastCheck is the basis of the last plan that found nothing to do, or nil.
	lastCheck *engineplan.Basis
	// hasSeenWork is set if the latest plan here has found something to do.
	hasSeenWork bool

	journal []string
	// journalUncut is whether the file system can vouch for the journal's end.
	journalUncut bool
	// journalOf is the run that has written the journal.
	journalOf *run

	rescued    *state
	rescuedCut bool
	// rescuedAfter is the world's foreignWrites when the state was rescued.
	rescuedAfter int
	// rescuedWithoutRecord is set if the record has been lost since then.
	rescuedWithoutRecord bool

	// resume lets the paused call go on, and reports whether it has paused again. abandon ends it.
	resume  func() (struct{}, bool)
	abandon func()
}

func newMachine(name string) machine {
	return machine{name: name, site: ledger.Site{Machine: name, Boot: name, Device: name, File: name}, items: newItems()}
}

func (m *machine) busy() bool { return m.resume != nil }

func (m *machine) removeJournal() {
	m.journal = nil
	m.journalUncut = false
	m.journalOf = nil
}

func (m *machine) loseJournal() {
	if m.journalOf != nil {
		m.journalOf.journalLost = true
	}
	m.removeJournal()
}

// cutJournal drops some of its last lines, and may tear the one before them.
func (m *machine) cutJournal(pick int) {
	kept := max(0, len(m.journal)-pick%6)
	m.journal = slices.Clone(m.journal[:kept])
	m.journalUncut = false
	if kept > 0 && pick >= 18 {
		last := m.journal[kept-1]
		m.journal[kept-1] = last[:len(last)/2]
	}
}

// damageDisk does its harm between calls.
func (w *world) damageDisk(s step, m *machine) {
	if m.busy() {
		return
	}
	w.troubled = true
	switch s.action {
	case loseDisk, replaceMachine:
		untoldCheckAt := m.untoldCheckAt
		*m = newMachine(m.name + "+")
		// What the old machine had seen may live on in the stash, or in the status of a call that failed.
		m.untoldCheckAt = untoldCheckAt
	case damageNotes:
		m.items.damageOne(s.pick)
	case damageStash:
		if w.currentStash() != nil {
			w.currentStash().damageOne(s.pick)
		}
	case loseRecord:
		for _, id := range m.facts.Receipt.Settled {
			w.runs[id].settlementLost = true
		}
		m.facts = ledger.LocalFacts{}
		m.rescuedWithoutRecord = true
	case loseJournal:
		m.loseJournal()
	case cutJournal:
		m.cutJournal(s.pick)
	case reboot:
		m.site.Boot = w.newName("boot")
		m.site.Device = m.site.Boot
		m.cutJournal(s.pick)
	case loseRescued:
		m.rescued = nil
	case cutRescued:
		m.rescuedCut = true
	}
}

// disk is a machine as one call reaches it. It implements guard.Disk.
type disk struct{ *call }

func (d disk) Save(facts ledger.LocalFacts) error {
	return d.write(atSave, func() error {
		if facts.Receipt.State != d.machine.facts.Receipt.State && d.machine.untoldCheckAt == 0 {
			d.machine.untoldCheckAt = d.startedAt
		}
		d.machine.facts = facts
		return nil
	})
}

func (d disk) Journal() (journal.Journal, error) {
	var reader journal.Reader
	for _, line := range d.machine.journal {
		reader.Line([]byte(line))
	}
	account := reader.Journal(d.machine.journalUncut)
	account.Found = d.machine.journal != nil
	return account, nil
}

func (d disk) RemoveJournal() {
	d.reach(atRemove)
	d.machine.removeJournal()
}

func (d disk) Rescued() string {
	if d.machine.rescued == nil {
		return ""
	}
	return "unsaved.tfstate"
}

func (d disk) ReadRescued() ([]byte, error) {
	switch {
	case d.machine.rescued == nil:
		return nil, fs.ErrNotExist
	case d.machine.rescuedCut:
		return []byte("{"), nil
	}
	return d.file(d.machine.rescued), nil
}

func (d disk) RemoveRescued() error {
	d.reach(atRemove)
	d.machine.rescued = nil
	return nil
}

func (d disk) AbandonRescued() (string, error) { return "abandoned.tfstate", d.RemoveRescued() }
