package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/engine"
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
func DirStash(dir string) Stash { return engine.DirStash(dir) }
