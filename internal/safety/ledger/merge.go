package ledger

import (
	"cmp"
	"slices"
)

// merge joins the caller's receipt and the one on this machine. A run stays unsettled
// unless one of them says that it was settled: that the other does not mention it
// proves nothing.
func merge(given, stored Receipt) Receipt {
	merged, other := given, stored
	if !givenStateCounts(given, stored) {
		merged, other = stored, given
	}
	merged.Sequence = max(given.Sequence, stored.Sequence)
	merged.State.Epoch = max(given.State.Epoch, stored.State.Epoch)
	if other.TokenGeneration > merged.TokenGeneration {
		merged.TokenGeneration, merged.AcceptedDigest = other.TokenGeneration, other.AcceptedDigest
	}
	if merged.Providers == nil {
		merged.Providers = other.Providers
	}
	merged.Place = cmp.Or(merged.Place, other.Place)
	if other.State.HasObjects && merged.State.HasObjects && other.State.Lineage != merged.State.Lineage {
		// A run that another state has settled may have left its objects there.
		other.Settled = slices.DeleteFunc(slices.Clone(other.Settled), merged.Knows)
	}
	settled := slices.Concat(merged.Settled, other.Settled)
	onlyOther := slices.DeleteFunc(slices.Clone(other.Settled), merged.HasSettled)
	merged.Settled = slices.Concat(onlyOther, merged.Settled)
	merged.Settled = merged.Settled[max(0, len(merged.Settled)-settledLimit):]

	for _, run := range slices.Concat(given.Runs, stored.Runs) {
		known, unsettled := merged.run(run.ID)
		switch {
		case slices.Contains(settled, run.ID):
			merged = merged.settling(run.ID)
		case !given.Knows(run.ID) && wentOnWithout(given, stored):
			merged = merged.with(run.overtaken())
		case unsettled:
			merged = merged.with(known.joined(run))
		default:
			merged = merged.with(run)
		}
	}
	given.Sequence, stored.Sequence = merged.Sequence, merged.Sequence
	if !merged.Equal(given) && !merged.Equal(stored) {
		merged.Sequence++
	}
	return merged
}

// givenStateCounts picks the receipt whose state the backend has to match.
func givenStateCounts(given, stored Receipt) bool {
	g, s := given.State, stored.State
	switch {
	case g.Epoch > s.Epoch:
		return true
	case g.Epoch < s.Epoch:
		// A fresh start that the caller never heard of does not undo what others did since.
		return g.HasObjects && hasNews(given, stored)
	case g.Lineage == s.Lineage:
		return cmp.Or(cmp.Compare(g.Serial, s.Serial), cmp.Compare(len(g.ObjectsDigest), len(s.ObjectsDigest)), cmp.Compare(given.Sequence, stored.Sequence)) >= 0
	case g.HasObjects || s.Lineage == "":
		// Only the caller knows which of two states is the real one.
		return true
	default:
		return g.Lineage != "" && hasNews(given, stored)
	}
}

// hasNews reports whether the caller's receipt has been through a call that this
// machine knows nothing of, as opposed to being merely old.
func hasNews(given, stored Receipt) bool {
	if given.Sequence > stored.Sequence {
		return true
	}
	mayHaveDroppedOut := len(stored.Settled) == settledLimit && !slices.ContainsFunc(given.Settled, stored.HasSettled)
	return !mayHaveDroppedOut && knowsLaterRun(given, stored)
}

func knowsLaterRun(given, stored Receipt) bool {
	return slices.ContainsFunc(given.Runs, func(run Run) bool { return !stored.Knows(run.ID) }) ||
		len(given.Settled) > 0 && !stored.Knows(given.Settled[len(given.Settled)-1])
}

// wentOnWithout reports whether another machine has changed the state since the two
// receipts parted, and the caller's would still name every run that it had heard of.
func wentOnWithout(given, stored Receipt) bool {
	namesAll := len(given.Settled) < settledLimit || slices.ContainsFunc(stored.Settled, given.HasSettled)
	changed := given.State.Serial > stored.State.Serial || given.State.Lineage != stored.State.Lineage
	return namesAll && changed && knowsLaterRun(given, stored)
}

// joined combines two accounts of one run. Each leaves out only what it has proof for.
func (r Run) joined(other Run) Run {
	creates := map[string]Create{}
	for address, a := range r.Creates {
		if b, both := other.Creates[address]; both {
			creates[address] = Create{
				OldFingerprint: min(a.OldFingerprint, b.OldFingerprint), NewFingerprint: cmp.Or(a.NewFingerprint, b.NewFingerprint), FirstSerial: max(a.FirstSerial, b.FirstSerial),
				Drifted: a.Drifted || b.Drifted, MayRepeat: a.MayRepeat || b.MayRepeat, Unprovable: a.Unprovable || b.Unprovable,
				StateOnly: a.StateOnly || b.StateOnly, Finished: a.Finished || b.Finished, CutOff: a.CutOff || b.CutOff,
			}
		}
	}
	return Run{ID: r.ID, Creates: creates, Ended: r.Ended || other.Ended, Unsaved: r.Unsaved || other.Unsaved}
}
