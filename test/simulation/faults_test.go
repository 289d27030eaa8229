package simulation

import (
	"slices"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

func (w *world) damageDisk(s step, m *machine) {
	if m.resume != nil {
		return
	}
	w.troubled, w.muddled = true, w.muddled || s.action != loseDisk && s.action != replaceMachine && s.action != reboot
	switch s.action {
	case loseDisk, replaceMachine:
		*m = machine{name: m.name + "+", items: items{}}
	case damageNotes:
		w.damageItem(m.items, s.pick)
	case damageStash:
		w.damageItem(w.stash, s.pick)
	case loseRecord:
		m.record, m.rescuedAfter = ledger.LocalFacts{}, -1
	case loseJournal:
		m.journal, m.journalUncut = nil, false
	case cutJournal, reboot:
		m.journal, m.journalUncut = slices.Clone(m.journal[:max(0, len(m.journal)-s.pick%6)]), false
		if last := len(m.journal) - 1; last >= 0 && s.pick >= 18 {
			m.journal[last] = m.journal[last][:len(m.journal[last])/2]
		}
	case loseRescued:
		m.rescued = nil
	case cutRescued:
		m.rescuedCut = true
	}
}

// tamper changes the state between calls. During one, not even Terraform could notice.
func (w *world) tamper(what action) {
	b := w.backend()
	now, next := b.state(), b.previous()
	if !w.idle() || b.torn {
		return
	}
	switch what {
	case switchBackend:
		w.backends[0], w.backends[1], next = w.backends[1], b, now
	case deleteState:
		next = &state{}
	case forceRollBack:
		// Only a receipt that has seen this very serial can tell.
		if mark := w.status.State; mark.ObjectsDigest == "" || mark.Lineage != now.lineage || mark.Serial != now.serial || next.lineage != now.lineage {
			return
		}
		next = next.with(func(s *state) { s.serial = now.serial })
	case restoreState:
		if next = b.backup; next == nil || len(b.versions) > 1 {
			return
		}
		w.letPassForStrays(next)
	case takeState:
		if now.lineage == "" || b.backup != nil {
			return
		}
		next = now.with(func(s *state) { s.owner, s.serial = "another", s.serial+1 })
	}
	// A later serial of the same lineage is a successor, like one after "state rm".
	found := next
	if what == switchBackend {
		found = w.backend().state()
	}
	succeeds := found.lineage == now.lineage && found.serial > now.serial
	for _, e := range now.entries {
		e.object.accepted = e.object.accepted || e.object.unprovable || succeeds && !found.tracks(e.object)
	}
	if w.troubled, w.tampered, w.muddled = true, true, true; next != now {
		if b.backup == nil || len(b.versions) > 1 {
			b.backup = now
		}
		b.versions = []*state{next}
	}
	w.noteWrite(nil)
}

// letPassForStrays is a documented limit: another object that a person's doing brings to
// a create's address passes for it.
func (w *world) letPassForStrays(next *state) {
	for _, o := range w.strays() {
		o.accepted = o.accepted || slices.ContainsFunc(next.entries, func(e entry) bool {
			return e.object != o && hide(e.address) == o.origin.address && !w.backend().state().tracks(e.object)
		})
	}
}

// remedy is what a person does.
func (w *world) remedy(what action) {
	b, incident := w.backend(), w.lastIncident
	switch {
	case what == unlock && b.holder != nil && b.holder.ended:
		b.holder = nil
	case what == accept && incident != nil && !slices.Contains(w.accept, incident.Token):
		w.accept = append(slices.Clone(w.accept), incident.Token)
	case what == importStray && incident != nil && b.holder == nil && !b.torn && !w.tampered:
		for _, r := range w.resources {
			for _, o := range w.unaccepted() {
				if o.origin.address == hide(r.address) && slices.Contains(incident.Addresses, o.origin.address) && b.state().current(r.address) < 0 {
					w.importObject(r, o)
				}
			}
		}
	}
}

func (w *world) importObject(r resource, o *object) {
	b := w.backend()
	w.muddled = true
	b.store(b.state().with(func(s *state) {
		if s.serial++; s.lineage == "" {
			s.lineage = w.newName("lineage")
		}
		s.entries = append(s.entries, entry{address: r.address, object: o, label: o.label, generation: r.generation})
	}))
	w.noteWrite(nil)
}
