package ledger

import (
	"maps"
	"slices"
)

// settledLimit is how many settled runs a receipt names. A run that has dropped out
// is checked against the state once more if an old receipt brings it back.
const settledLimit = 16

// Receipt is what the engine must know to notice a lost state or an unsettled
// create, even on a machine with an empty disk. It holds no secret.
type Receipt struct {
	// Owner is a digest of the deployment's ID.
	Owner string
	// Sequence counts the changes to the receipt.
	Sequence uint64
	State    SeenState
	// Providers maps addresses to the versions last applied with.
	Providers map[string]string
	// Place is where the module runs, if it uses its own path and the first release would run
	// it elsewhere.
	Place string
	// Runs are the applies that are not known to be settled, and Settled names the
	// latest that are, oldest first.
	Runs    []Run
	Settled []string
	// TokenGeneration is part of each token about the state. It goes up whenever such a token
	// may have outlived its incident. Offered is a digest of the caller's tokens then.
	TokenGeneration uint64
	AcceptedDigest  string
}

// SeenState is the last state that passed its check.
type SeenState struct {
	// Epoch counts the fresh starts. Serials compare only within one.
	Epoch   uint64
	Backend string
	Lineage string
	Serial  uint64
	// HasObjects is set if the state tracked any, so that losing it would matter.
	HasObjects bool
	// Gone is set if the backend has since held no state, or an empty one of another lineage.
	Gone bool
	// ObjectsDigest is a digest of which objects those were. The first release kept none.
	ObjectsDigest string
	// MayHaveLiveWriter is set if a run was settled that may be alive, and may yet write the next serial.
	MayHaveLiveWriter bool
	// NeedsRefresh is set while the state may have recovered objects that no plan has read since.
	NeedsRefresh bool
}

// Run is an apply that may have created objects.
type Run struct {
	ID string `json:"r"`
	// Creates is keyed by address, with secrets hidden.
	Creates map[string]Create `json:"c,omitempty"`
	// Ended is set once its Terraform is known to be gone.
	Ended bool `json:"o,omitempty"`
	// Unsaved is set while the backend lacks its final state.
	Unsaved bool `json:"u,omitempty"`
}

// Equal compares all fields.
func (r Receipt) Equal(other Receipt) bool {
	return r.Owner == other.Owner && r.Sequence == other.Sequence && r.State == other.State &&
		r.TokenGeneration == other.TokenGeneration && r.AcceptedDigest == other.AcceptedDigest && r.Place == other.Place &&
		maps.Equal(r.Providers, other.Providers) && slices.Equal(r.Settled, other.Settled) &&
		slices.EqualFunc(r.Runs, other.Runs, func(a, b Run) bool {
			return a.ID == b.ID && a.Ended == b.Ended && a.Unsaved == b.Unsaved && maps.Equal(a.Creates, b.Creates)
		})
}

// run returns the unsettled run with that ID.
func (r Receipt) run(id string) (Run, bool) {
	if i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.ID == id }); i >= 0 {
		return r.Runs[i], true
	}
	return Run{}, false
}

// HasSettled reports whether that run is among the latest that are settled.
func (r Receipt) HasSettled(id string) bool { return slices.Contains(r.Settled, id) }

// Knows reports whether the receipt names that run, settled or not.
func (r Receipt) Knows(id string) bool {
	_, unsettled := r.run(id)
	return unsettled || r.HasSettled(id)
}

// with adds a run, or replaces the one of its ID.
func (r Receipt) with(run Run) Receipt {
	r.Runs = slices.Clone(r.Runs)
	if i := slices.IndexFunc(r.Runs, func(other Run) bool { return other.ID == run.ID }); i >= 0 {
		r.Runs[i] = run
	} else {
		r.Runs = append(r.Runs, run)
	}
	return r
}

// settling makes id the latest of the settled runs.
func (r Receipt) settling(id string) Receipt {
	r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.ID == id })
	r.Settled = append(slices.DeleteFunc(slices.Clone(r.Settled), func(other string) bool { return other == id }), id)
	r.Settled = r.Settled[max(0, len(r.Settled)-settledLimit):]
	return r
}
