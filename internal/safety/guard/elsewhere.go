package guard

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// RequireFound returns the incident of [ledger.Ledger.VerifyFound], unless that is accepted. It stores nothing.
func (g *Guard) RequireFound(ctx context.Context, state State, objects []ledger.NotFound) error {
	return g.raise(ctx, g.ledger.VerifyFound(state.Snapshot, objects))
}

// RequireNoOwnState is like RequireFound for [ledger.Ledger.VerifyFirstUse].
func (g *Guard) RequireNoOwnState(ctx context.Context, state State, own ledger.OwnBlock) error {
	return g.raise(ctx, g.ledger.VerifyFirstUse(state.Snapshot, own))
}

func (g *Guard) raise(ctx context.Context, verdict ledger.Verdict) error {
	g.announce(ctx, verdict)
	switch {
	case verdict.Incident == nil:
		return nil
	case g.ledger.Previews(verdict.Incident):
		g.Notify(ctx, "showing the plan as if "+verdict.Incident.Token+" were accepted, which only a call that may write does: "+verdict.Incident.Problem)
		return nil
	default:
		return verdict.Incident
	}
}
