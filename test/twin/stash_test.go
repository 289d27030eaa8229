package twin

import (
	"context"
	"errors"
	"sync"

	"github.com/tfsafe/tfsafe"
)

// remoteStash is a stash that a machine can be cut off from.
type remoteStash struct {
	stash tfsafe.Stash
	// mu is held by a kill, so that no call fails before the processes are dead, and none succeeds afterwards.
	mu    sync.RWMutex
	isCut bool
}

func (s *remoteStash) reach(call func() error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.isCut {
		return errors.New("the machine is cut off")
	}
	return call()
}

func (s *remoteStash) Put(ctx context.Context, id, name string, data []byte) error {
	return s.reach(func() error { return s.stash.Put(ctx, id, name, data) })
}

func (s *remoteStash) Delete(ctx context.Context, id, name string) error {
	return s.reach(func() error { return s.stash.Delete(ctx, id, name) })
}

// Get and List change nothing, so they need not fail.
func (s *remoteStash) Get(ctx context.Context, id, name string) ([]byte, error) {
	return s.stash.Get(ctx, id, name)
}

func (s *remoteStash) List(ctx context.Context, id string) ([]string, error) {
	return s.stash.List(ctx, id)
}
