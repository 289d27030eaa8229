package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

// Stash keeps what another machine needs to take over from one that is lost with its disk: the
// receipt, and while an apply is not settled, its notes, its providers' answers and a state
// that the backend has refused. Those hold secrets, and can be as large as the state.
//
// id is the deployment's, and a name has at most 40 lower-case letters, digits, dots and hyphens.
// Methods are called concurrently, and each must see what every earlier one has done, on any machine.
type Stash interface {
	// Put stores an item whole, in place of any of that name, and returns once that is durable.
	Put(ctx context.Context, id, name string, data []byte) error
	// Get fails with [fs.ErrNotExist] if there is no such item.
	Get(ctx context.Context, id, name string) ([]byte, error)
	// List returns the names of the deployment's items.
	List(ctx context.Context, id string) ([]string, error)
	// Delete succeeds if there is no such item.
	Delete(ctx context.Context, id, name string) error
}

// DirStash returns a stash of private files under dir, which should be on a volume that
// outlives the machine.
func DirStash(dir string) Stash { return dirStash(dir) }

type dirStash string

func (s dirStash) of(id string) recording.Dir {
	return recording.Dir(filepath.Join(string(s), backend.Name(id)))
}

func (s dirStash) Put(ctx context.Context, id, name string, data []byte) error {
	return s.of(id).Put(ctx, name, data)
}

func (s dirStash) Get(ctx context.Context, id, name string) ([]byte, error) {
	return s.of(id).Get(ctx, name)
}

func (s dirStash) List(ctx context.Context, id string) ([]string, error) { return s.of(id).List(ctx) }

func (s dirStash) Delete(ctx context.Context, id, name string) error {
	return s.of(id).Delete(ctx, name)
}

// shelf is one deployment's part of a stash.
type shelf struct {
	stash Stash
	id    string
}

func (s shelf) Put(ctx context.Context, name string, data []byte) error {
	return stashError(s.stash.Put(ctx, s.id, name, data))
}

func (s shelf) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.stash.Get(ctx, s.id, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fs.ErrNotExist
	}
	return data, stashError(err)
}

func (s shelf) List(ctx context.Context) ([]string, error) {
	names, err := s.stash.List(ctx, s.id)
	return names, stashError(err)
}

func (s shelf) Delete(ctx context.Context, name string) error {
	return stashError(s.stash.Delete(ctx, s.id, name))
}

func (s shelf) GetReceipt(ctx context.Context) (ledger.Receipt, error) {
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

func (s shelf) PutReceipt(ctx context.Context, receipt ledger.Receipt) error {
	return s.Put(ctx, recording.ReceiptItem, []byte(receipt.Encode()))
}

func stashError(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Failed.Errorf("the stash has failed; fix it and call again: %w", cause)
}
