package ledger

import (
	"cmp"
	"slices"
)

// Merge joins two receipts. Where only one can be right about the state, that is r.
func (r Receipt) Merge(other Receipt) Receipt { return merge(r, other) }

// MergeOverlapping is Merge for the receipts of two calls that have overlapped. That one of them
// lacks a run does not show that the state has gone on without it.
func (r Receipt) MergeOverlapping(other Receipt) Receipt {
	withAllRuns := r
	for _, run := range other.Runs {
		if !r.Knows(run.ID) {
			withAllRuns = withAllRuns.with(run)
		}
	}
	return merge(withAllRuns, other).settlingForgottenBy(r).settlingForgottenBy(other)
}

// merge joins the caller's receipt and the one on this machine. A run stays unsettled
// unless one of them says that it was settled: that the other does not mention it
// proves nothing.
func merge(given, stored Receipt) Receipt {
	merged := given
	other := stored
	if !givenStateCounts(given, stored) {
		merged = stored
		other = given
	}
	merged.Sequence = max(given.Sequence, stored.Sequence)
	merged.State.Epoch = max(given.State.Epoch, stored.State.Epoch)
	if other.TokenGeneration > merged.TokenGeneration {
		merged.TokenGeneration = other.TokenGeneration
		merged.AcceptedDigest = other.AcceptedDigest
	}
	if merged.Providers == nil {
		merged.Providers = other.Providers
	}
	merged.Place = cmp.Or(merged.Place, other.Place)
	merged.Line = cmp.Or(merged.Line, other.Line)
	if merged.Line == other.Line {
		merged.Forgotten = max(merged.Forgotten, other.Forgotten)
	}

	bothHaveObjects := other.State.HasObjects && merged.State.HasObjects
	if bothHaveObjects && other.State.Lineage != merged.State.Lineage {
		// A run that another state has settled may have left its objects there.
		other.Settled = slices.DeleteFunc(slices.Clone(other.Settled), merged.Knows)
	}
	onlyOther := slices.DeleteFunc(slices.Clone(other.Settled), merged.HasSettled)
	settled := slices.Concat(onlyOther, merged.Settled)
	merged.Settled = latestSettled(settled)

	for _, run := range slices.Concat(given.Runs, stored.Runs) {
		known, unsettled := merged.run(run.ID)
		switch {
		case slices.Contains(settled, run.ID):
			merged = merged.settling(run.ID)
		case !given.Knows(run.ID) && wentOnElsewhere(given, stored):
			merged = merged.with(run.withUnprovable(true))
		case unsettled:
			merged = merged.with(known.joined(run))
		default:
			merged = merged.with(run)
		}
	}

	// The sequence advances only if the result says something that neither receipt said alone.
	given.Sequence = merged.Sequence
	stored.Sequence = merged.Sequence
	if !merged.Equal(given) && !merged.Equal(stored) {
		merged.Sequence++
	}
	return merged
}

// givenStateCounts reports whether the backend has to match the state in the caller's
// receipt, and not the one in this machine's.
func givenStateCounts(given, stored Receipt) bool {
	switch {
	case given.State.Epoch > stored.State.Epoch:
		return true
	case given.State.Epoch < stored.State.Epoch:
		// A fresh start that the caller never heard of does not undo what others did since.
		return given.State.HasObjects && hasNews(given, stored)
	case given.State.Lineage == stored.State.Lineage:
		// The later state counts. Of two with one serial, one that says which objects it had is preferred.
		order := cmp.Or(
			cmp.Compare(given.State.Serial, stored.State.Serial),
			cmp.Compare(len(given.State.ObjectsDigest), len(stored.State.ObjectsDigest)),
			cmp.Compare(given.Sequence, stored.Sequence),
		)
		return order >= 0
	case given.State.HasObjects || stored.State.Lineage == "":
		// Only the caller knows which of two states is the real one.
		return true
	default:
		return given.State.Lineage != "" && hasNews(given, stored)
	}
}

// hasNews reports whether the caller's receipt has been through a call that this
// machine knows nothing of, as opposed to being merely old.
func hasNews(given, stored Receipt) bool {
	return given.Sequence > stored.Sequence || (!stored.mayHaveForgotten(given) && knowsLaterRun(given, stored))
}

// mayHaveForgotten reports whether runs that the other receipt names may have dropped out
// of this one's list of settled runs: the list is full, and the two have no entry in common.
func (r Receipt) mayHaveForgotten(other Receipt) bool {
	return len(r.Settled) >= settledLimit && !slices.ContainsFunc(other.Settled, r.HasSettled)
}

// knowsLaterRun reports whether this machine has never heard of one of the caller's
// unsettled runs, or of the one that the caller settled last.
func knowsLaterRun(given, stored Receipt) bool {
	if slices.ContainsFunc(given.Runs, func(run Run) bool { return !stored.Knows(run.ID) }) {
		return true
	}
	return len(given.Settled) > 0 && !stored.Knows(given.Settled[len(given.Settled)-1])
}

// wentOnElsewhere reports whether another machine has changed the state since the two receipts parted.
func wentOnElsewhere(given, stored Receipt) bool {
	changed := given.State.Serial > stored.State.Serial || given.State.Lineage != stored.State.Lineage
	return changed && knowsLaterRun(given, stored)
}

// joined combines what two receipts say of one run. A create stays only if both have it,
// since a receipt drops a create only on proof.
func (r Run) joined(other Run) Run {
	creates := map[string]Create{}
	for address, a := range r.Creates {
		if b, ok := other.Creates[address]; ok {
			creates[address] = Create{
				OldFingerprint: min(a.OldFingerprint, b.OldFingerprint),
				NewFingerprint: cmp.Or(a.NewFingerprint, b.NewFingerprint),
				FirstSerial:    max(a.FirstSerial, b.FirstSerial),
				Drifted:        a.Drifted || b.Drifted,
				MayRepeat:      a.MayRepeat || b.MayRepeat,
				Unprovable:     a.Unprovable || b.Unprovable,
				StateOnly:      a.StateOnly || b.StateOnly,
				Finished:       a.Finished || b.Finished,
				CutOff:         a.CutOff || b.CutOff,
			}
		}
	}
	return Run{ID: r.ID, Start: r.Start, Creates: creates, Ended: r.Ended || other.Ended, Unsaved: r.Unsaved || other.Unsaved}
}
