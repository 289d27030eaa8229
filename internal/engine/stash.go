package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// DirStash is a stash of private files under that directory.
type DirStash string

func (s DirStash) of(id string) recording.Dir {
	return recording.Dir(filepath.Join(string(s), backend.Name(id)))
}

// Put implements [inputs.Stash].
func (s DirStash) Put(ctx context.Context, id, name string, data []byte) error {
	return s.of(id).Put(ctx, name, data)
}

// Get implements [inputs.Stash].
func (s DirStash) Get(ctx context.Context, id, name string) ([]byte, error) {
	return s.of(id).Get(ctx, name)
}

// List implements [inputs.Stash].
func (s DirStash) List(ctx context.Context, id string) ([]string, error) { return s.of(id).List(ctx) }

// Delete implements [inputs.Stash].
func (s DirStash) Delete(ctx context.Context, id, name string) error {
	return s.of(id).Delete(ctx, name)
}

// ownStash is one deployment's part of a stash.
type ownStash struct {
	stash inputs.Stash
	id    string
}

func (s ownStash) Put(ctx context.Context, name string, data []byte) error {
	return stashError(s.stash.Put(ctx, s.id, name, data))
}

func (s ownStash) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.stash.Get(ctx, s.id, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fs.ErrNotExist
	}
	return data, stashError(err)
}

func (s ownStash) List(ctx context.Context) ([]string, error) {
	names, err := s.stash.List(ctx, s.id)
	return names, stashError(err)
}

func (s ownStash) Delete(ctx context.Context, name string) error {
	return stashError(s.stash.Delete(ctx, s.id, name))
}

func (s ownStash) GetReceipt(ctx context.Context) (ledger.Receipt, error) {
	text, err := s.Get(ctx, recording.ReceiptItem)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ledger.Receipt{}, err
	}
	receipt, err := ledger.Decode(string(text), s.id)
	if err != nil {
		return receipt, fmt.Errorf("the stash's item %q cannot be used; put the last receipt there, or delete it: %w", recording.ReceiptItem, err)
	}
	return receipt, nil
}

func (s ownStash) PutReceipt(ctx context.Context, receipt ledger.Receipt) error {
	return s.Put(ctx, recording.ReceiptItem, []byte(receipt.Encode()))
}

func stashError(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Failed.Errorf("the stash has failed; fix it and call again: %w", cause)
}
