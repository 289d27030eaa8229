package statestore

import (
	"context"
	"errors"

	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/hosted"
)

// beside is a variable of the workspace, since a second state would be a second workspace.
func (d hostedDriver) beside(ctx context.Context) (guard.Beside, error) {
	workspace, err := d.connect(ctx)
	if err != nil {
		return guard.Beside{}, err
	}
	variable := workspace.Variable("TFSAFE_RECEIPT", "What tfsafe has last seen of this workspace's state. It holds no secret.")
	return guard.Beside{Receipt: receiptVariable{variable}, ReadOnly: d.OnlyLook}, nil
}

type receiptVariable struct{ variable *hosted.Variable }

// Get implements [guard.ReceiptPlace].
func (r receiptVariable) Get(ctx context.Context) (string, error) {
	receipt, err := r.variable.Get(ctx)
	return receipt, r.explain(err)
}

// Put implements [guard.ReceiptPlace].
func (r receiptVariable) Put(ctx context.Context, receipt string) error {
	return r.explain(r.variable.Put(ctx, receipt))
}

// Delete implements [guard.ReceiptPlace].
func (r receiptVariable) Delete(ctx context.Context) error {
	if _, err := r.Get(ctx); err != nil {
		return err
	}
	return r.explain(r.variable.Delete(ctx))
}

func (receiptVariable) explain(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return noPlace("the token needs to read and write the workspace's variables")
	}
	return err
}
