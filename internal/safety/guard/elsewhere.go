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
	if verdict.Incident != nil {
		return verdict.Incident
	}
	return nil
}
