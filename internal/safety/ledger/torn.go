package ledger

// Terraform empties a local state before each write, so a kill can leave that file empty or half
// written. What stood there is lost, just as a remote backend never gets it. Going back to the
// state before the run leaves the run's objects to be recovered or named, as after any kill.

// MayHaveTorn reports whether an unsettled run has used the state in that backend.
func (l Ledger) MayHaveTorn(backend string) bool {
	return len(l.Receipt.Runs) > 0 && l.Receipt.State.Backend == backend
}

// CanGoBackTo reports whether the backup of a torn state is the one last seen, or a successor. An
// older one, or one of another lineage, would lose objects that no run names.
func (l Ledger) CanGoBackTo(backup Snapshot) bool {
	seen := l.Receipt.State
	related := seen.Lineage != "" && !seen.Gone && backup.Lineage == seen.Lineage
	return related && backup.Serial >= seen.Serial && seen.fits(backup)
}

// GoingBack notes that the state is about to lose what the unsettled runs had saved in it.
func (l Ledger) GoingBack() Ledger {
	l.Receipt.State.NeedsRefresh = true
	return l
}
