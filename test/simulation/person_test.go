package simulation

import "slices"

// tamper is a person who puts another state in the place of the deployment's.
func (w *world) tamper(what action) {
	b := w.backend()
	if b.torn {
		return
	}
	old := b.state()
	next := w.tamperedState(what)
	if next == nil || w.leavesOutTampering(what) {
		return
	}
	w.exemptTampering(what, old, next)
	w.troubled = true
	w.tamperedAt = w.now()
	w.noteWrite(nil)
	switch {
	case what == switchBackend:
		w.noteAddressChanged()
		slices.Reverse(w.backends[:])
	case next != old:
		if b.backup == nil || len(b.versions) > 1 {
			b.backup = old
		}
		b.versions = []*state{next}
	}
}

// tamperedState returns the state that the next call would find, or nil if the action cannot be done now.
func (w *world) tamperedState(what action) *state {
	b := w.backend()
	old := b.state()
	switch {
	case what == switchBackend:
		return w.backends[1].state()
	case what == deleteState:
		return &state{}
	case what == rollBack && b.previous() != old:
		return b.previous()
	case what == forceRollBack && b.previous() != old && b.previous().lineage == old.lineage:
		return b.previous().with(func(s *state) { s.serial = old.serial })
	case what == restoreState && len(b.versions) == 1:
		return b.backup
	case what == takeState && old.lineage != "" && old.isLive() && b.backup == nil:
		return w.successor(old, old.with(func(s *state) { s.owner = "another" }))
	}
	return nil
}

// remedy is a person who does what an error has asked for.
func (w *world) remedy(what action) {
	b := w.backend()
	switch {
	case what == unlock:
		for _, locked := range w.backends {
			if locked.holder != nil && locked.holder.ended {
				locked.holder = nil
			}
		}
	case what == accept && w.lastIncident != nil && !slices.Contains(w.accept, w.lastIncident.Token):
		w.accept = append(slices.Clone(w.accept), w.lastIncident.Token)
	case what == importByHand && b.holder == nil && !b.torn && b.state().isLive():
		w.importByHand()
	}
}

// namedStrays returns an object for each resource that the last incident names and the state lacks.
func (w *world) namedStrays() map[string]*object {
	if w.lastIncident == nil {
		return nil
	}
	found := map[string]*object{}
	for _, r := range w.resources {
		shown := hide(r.address)
		if !slices.Contains(w.lastIncident.Addresses, shown) || w.backend().state().current(r.address) >= 0 {
			continue
		}
		for _, o := range w.strays() {
			if o.origin.address == shown {
				found[r.address] = o
			}
		}
	}
	return found
}

// importByHand is "terraform import", behind tfsafe's back.
func (w *world) importByHand() {
	b := w.backend()
	found := w.namedStrays()
	if len(found) == 0 || w.leavesOutImportByHand() {
		return
	}
	for _, r := range w.resources {
		if o, ok := found[r.address]; ok {
			imported := entry{address: r.address, object: o, label: o.label, generation: r.generation}
			next := b.state().with(func(s *state) { s.entries = append(s.entries, imported) })
			w.letPassWhereReplaced(next, anotherObjectImported)
			b.put(w.successor(b.state(), next))
			w.exemptWriteAfterRollback()
			w.noteWrite(nil)
		}
	}
}
