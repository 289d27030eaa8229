package ledger

import "slices"

// Adopt reads the receipt that is kept beside a state, and makes it this deployment's. Of another's
// it keeps only what is true of the state.
func (l Ledger) Adopt(stored string) (_ Receipt, isAnothers bool, err error) {
	receipt, err := decode(stored)
	isAnothers = receipt.Owner != "" && receipt.Owner != l.Receipt.Owner
	if isAnothers {
		receipt = Receipt{
			Sequence: receipt.Sequence, State: receipt.State, Providers: receipt.Providers,
			Runs: receipt.Runs, Settled: receipt.Settled, Forgotten: receipt.Forgotten, Line: receipt.Line,
		}
	}
	receipt.Owner = l.Receipt.Owner
	return receipt, isAnothers, err
}

// JoinBeside adds the receipt that was found beside the state to the caller's and this machine's.
// Those two are witnesses from outside the backend. So it cannot vouch for another state than the
// one in which they have seen objects, unless a person has started over: in that very place, or with a
// receipt that has grown from theirs, as one that a move has taken along.
func (l Ledger) JoinBeside(given, found Receipt) Ledger {
	seen := l.Receipt.State
	startedOver := (found.State.Backend == seen.Backend || found.hasGrownFrom(l.Receipt)) && found.State.Epoch > seen.Epoch
	if seen.HasObjects && found.State.Lineage != seen.Lineage && !startedOver {
		found = Receipt{Owner: found.Owner, Runs: found.Runs}
	} else if found.HasLaterRunThan(l.Receipt) {
		l.Receipt = l.Receipt.overtakenBy(found)
	}
	l.Receipt = given.Merge(found).Merge(l.Receipt).settlingForgottenBy(found)
	l.Receipt.Owner = found.Owner
	if found.Line != "" && found.Line != l.Receipt.Line {
		// The runs of other machines are counted as in the receipt that they have found there.
		l.Receipt.Line = found.Line
		l.Receipt.Forgotten = found.Forgotten
	}
	return l
}

// overtakenBy settles the runs that the other receipt would have settled, had it heard of them. A run without
// creates is not stored beside the state before it begins, and its rescued state must not undo a later run.
func (r Receipt) overtakenBy(other Receipt) Receipt {
	for _, run := range r.Runs {
		if len(run.Creates) == 0 && !other.Knows(run.ID) {
			r = r.settling(run.ID)
		}
	}
	return r
}

// hasGrownFrom reports whether the earlier receipt names any run, and this one knows the latest of those.
func (r Receipt) hasGrownFrom(earlier Receipt) bool {
	return len(earlier.Runs)+len(earlier.Settled) > 0 && !knowsLaterRun(earlier, r)
}

// HasLaterRunThan reports whether the other receipt has never heard of an unsettled run, or of the last settled one.
func (r Receipt) HasLaterRunThan(other Receipt) bool { return knowsLaterRun(r, other) }

// MayCreate reports whether that run is unsettled and has creates.
func (r Receipt) MayCreate(id string) bool {
	run, _ := r.run(id)
	return len(run.Creates) > 0
}

// HasRunUnknownTo reports whether an unsettled run with creates is news to the other receipt.
func (r Receipt) HasRunUnknownTo(other Receipt) bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return len(run.Creates) > 0 && !other.Knows(run.ID) })
}
