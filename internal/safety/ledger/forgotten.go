package ledger

// A receipt names only the latest settled runs, and counts the others. That is enough to tell that a
// run is one of those, since each run is in the shared receipt before it starts, and leaves that only by being settled.

// Start is where a run began.
type Start struct {
	// Backend and Lineage identify the run's state.
	Backend string `json:"b,omitempty"`
	Lineage string `json:"l,omitempty"`
	// Line is that of the receipt, and Settled is how many runs that had settled by then.
	Line    string `json:"y,omitempty"`
	Settled uint64 `json:"n,omitempty"`
}

// HasForgotten reports whether the run was settled so long ago that the receipt no longer names it.
// That holds only for a receipt which has grown from one that every run is stored in.
func (r Receipt) HasForgotten(run Run) bool {
	sameLine := r.Line != "" && r.Line == run.Start.Line
	return sameLine && r.Forgotten > run.Start.Settled && !r.Knows(run.ID)
}

// JoinStashed merges the caller's receipt with the stash's. The caller's may have missed any number of runs.
func (r Receipt) JoinStashed(stashed Receipt) Receipt {
	return r.Merge(stashed).settlingForgottenBy(stashed)
}

// settlingForgottenBy settles the runs that the shared receipt has forgotten.
func (r Receipt) settlingForgottenBy(shared Receipt) Receipt {
	for _, run := range r.Runs {
		if shared.HasForgotten(run) {
			r = r.settling(run.ID)
		}
	}
	return r
}
