package ledger

import (
	"maps"
	"slices"
)

// settledLimit is how many settled runs a receipt names. It only counts the earlier ones.
const settledLimit = 16

// Receipt is what the engine must know to notice a lost state or an unsettled
// create, even on a machine with an empty disk. It holds no secret.
type Receipt struct {
	// Owner is a digest of the deployment's ID.
	Owner string `json:"o"`
	// Sequence counts the changes to the receipt.
	Sequence uint64    `json:"q"`
	State    SeenState `json:"-"`
	// Providers maps addresses to the versions last applied with.
	Providers map[string]string `json:"p,omitempty"`
	// Place names the directories that the module runs in, for a state that was stored without them.
	Place string `json:"w,omitempty"`
	// Runs are the applies that are not known to be settled.
	Runs []Run `json:"x,omitempty"`
	// Settled holds the IDs of the latest runs that are settled, oldest first.
	Settled []string `json:"d,omitempty"`
	// Forgotten counts the runs that have dropped out of Settled.
	Forgotten uint64 `json:"z,omitempty"`
	// Line is the ID of the first run. Only receipts that have it in common count the same runs.
	Line string `json:"y,omitempty"`
	// TokenGeneration is part of each token about the state. It goes up whenever such a token
	// may have outlived its incident, so that the token stops fitting.
	TokenGeneration uint64 `json:"t,omitempty"`
	// AcceptedDigest is a digest of the tokens that the caller passed when it last went up.
	AcceptedDigest string `json:"a,omitempty"`
}

// SeenState describes the last state that passed its check.
type SeenState struct {
	// Epoch counts the fresh starts. Serials compare only within one epoch.
	Epoch   uint64 `json:"e,omitempty"`
	Backend string `json:"b,omitempty"`
	Lineage string `json:"l,omitempty"`
	Serial  uint64 `json:"s,omitempty"`
	// HasObjects is set if the state tracked any object, so that losing it would matter.
	HasObjects bool `json:"n,omitempty"`
	// Gone is set if the backend has since held no state, or an empty one of another lineage.
	Gone bool `json:"g,omitempty"`
	// ObjectsDigest says which objects the state tracked. It is empty if there were none, or they are not known.
	ObjectsDigest string `json:"i,omitempty"`
	// Newest names them, as far as there is room, so that an incident can say what is gone.
	Newest objectList `json:"m,omitempty"`
	// MayHaveLiveWriter is set if a run was settled that may be alive, and may yet write the next serial.
	MayHaveLiveWriter bool `json:"k,omitempty"`
	// NeedsRefresh is set while the state may have recovered objects that no plan has read since.
	NeedsRefresh bool `json:"v,omitempty"`
}

// Run is an apply that may have created objects.
type Run struct {
	ID    string `json:"r"`
	Start Start  `json:"s,omitzero"`
	// Creates is keyed by address, with secrets hidden.
	Creates map[string]Create `json:"c,omitempty"`
	// Ended is set once the run's Terraform is known to be gone.
	Ended bool `json:"o,omitempty"`
	// Unsaved is set while the backend lacks the run's final state.
	Unsaved bool `json:"u,omitempty"`
}

func (r Run) equal(other Run) bool {
	return r.ID == other.ID && r.Start == other.Start && r.Ended == other.Ended && r.Unsaved == other.Unsaved && maps.Equal(r.Creates, other.Creates)
}

// Equal compares all fields.
func (r Receipt) Equal(other Receipt) bool {
	sameState := r.Owner == other.Owner && r.Sequence == other.Sequence && r.State == other.State
	sameTokens := r.TokenGeneration == other.TokenGeneration && r.AcceptedDigest == other.AcceptedDigest
	samePins := r.Place == other.Place && maps.Equal(r.Providers, other.Providers)
	sameRuns := slices.Equal(r.Settled, other.Settled) && slices.EqualFunc(r.Runs, other.Runs, Run.equal)
	sameCount := r.Line == other.Line && r.Forgotten == other.Forgotten
	return sameState && sameTokens && samePins && sameRuns && sameCount
}

// indexOf returns the index in Runs of the run with that ID, or -1.
func (r Receipt) indexOf(id string) int {
	return slices.IndexFunc(r.Runs, func(run Run) bool { return run.ID == id })
}

// run returns the unsettled run with that ID.
func (r Receipt) run(id string) (Run, bool) {
	i := r.indexOf(id)
	if i < 0 {
		return Run{}, false
	}
	return r.Runs[i], true
}

// HasUnsettled reports whether that run is among those that are not settled.
func (r Receipt) HasUnsettled(id string) bool { return r.indexOf(id) >= 0 }

// HasSettled reports whether that run is among the latest that are settled.
func (r Receipt) HasSettled(id string) bool { return slices.Contains(r.Settled, id) }

// Knows reports whether the receipt names that run, settled or not.
func (r Receipt) Knows(id string) bool { return r.HasUnsettled(id) || r.HasSettled(id) }

// with adds a run, or replaces the one that has its ID.
func (r Receipt) with(run Run) Receipt {
	r.Runs = slices.Clone(r.Runs)
	i := r.indexOf(run.ID)
	if i < 0 {
		r.Runs = append(r.Runs, run)
	} else {
		r.Runs[i] = run
	}
	return r
}

// settling makes the run with that ID the latest of the settled runs.
func (r Receipt) settling(id string) Receipt {
	r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.ID == id })
	earlier := slices.DeleteFunc(slices.Clone(r.Settled), func(other string) bool { return other == id })
	r.Settled = latestSettled(append(earlier, id))
	if len(r.Settled) == len(earlier) {
		r.Forgotten++
	}
	return r
}

// latestSettled drops the oldest IDs, for which a receipt has no room.
func latestSettled(ids []string) []string { return ids[max(0, len(ids)-settledLimit):] }
