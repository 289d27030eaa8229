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
	"github.com/tfsafe/tfsafe/internal/safety/guard"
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

// maxListings bounds the attempts to read receipts that another machine keeps replacing.
const maxListings = 4

func (s ownStash) GetReceipts(ctx context.Context) (guard.StashedReceipts, error) {
	for range maxListings {
		// A receipt is deleted only after its successor is stored, so the next listing has that.
		receipts, err := s.listedReceipts(ctx)
		if !errors.Is(err, fs.ErrNotExist) {
			return receipts, err
		}
	}
	return nil, stashError(errors.New("it lists a receipt that it does not have"))
}

func (s ownStash) listedReceipts(ctx context.Context) (guard.StashedReceipts, error) {
	names, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	receipts := guard.StashedReceipts{}
	for _, name := range names {
		if !recording.IsReceipt(name) {
			continue
		}
		text, err := s.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		receipts[name], err = ledger.Decode(string(text), s.id)
		if err != nil {
			return nil, fmt.Errorf("the stash's item %q cannot be used; put the last receipt there, or delete it: %w", name, err)
		}
	}
	return receipts, nil
}

func (s ownStash) ReplaceReceipts(ctx context.Context, old guard.StashedReceipts, with ledger.Receipt) (string, error) {
	name := recording.ReceiptPrefix + "-" + newName()
	if err := s.Put(ctx, name, []byte(with.Encode())); err != nil {
		return "", err
	}
	for oldName := range old {
		if err := s.Delete(ctx, oldName); err != nil {
			return "", err
		}
	}
	return name, nil
}

func stashError(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Failed.Errorf("the stash has failed; fix it and call again: %w", cause)
}
