package statestore

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
)

// receiptItem is the name of the receipt in a cluster's stash.
const receiptItem = ""

// beside is a whole stash, unless only Terraform can log in. A call that only looks writes the
// receipt only if there is a recording, which it may settle and delete.
func (d kubernetesDriver) beside(ctx context.Context) (guard.Beside, error) {
	cluster, err := d.cluster(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		return d.genericDriver.beside(ctx)
	}
	if err != nil {
		return guard.Beside{}, err
	}
	items := &secretItems{stash: cluster.Stash(d.At.Workspace, d.cluster)}
	heads, err := items.stash.Heads(ctx)
	if err != nil {
		return guard.Beside{}, items.explain(err)
	}
	items.firstListing = heads
	receipt := &secretReceipt{items: items, head: heads[receiptItem], isFresh: true}
	return guard.Beside{Receipt: receipt, Recordings: items, ReadOnly: d.OnlyLook && len(namesIn(heads)) == 0}, nil
}

// secretItems is the storage for recordings.
type secretItems struct {
	stash *kubestate.Stash
	// firstListing has come with the receipt, and answers the check's List. So a check costs one request.
	firstListing map[string]kubestate.Head
}

func namesIn(heads map[string]kubestate.Head) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(heads)), func(name string) bool { return name == receiptItem })
}

func (s *secretItems) Put(ctx context.Context, name string, data []byte) error {
	return s.explain(s.stash.Put(ctx, name, data))
}

func (s *secretItems) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.stash.Get(ctx, name)
	return data, s.explain(err)
}

func (s *secretItems) List(ctx context.Context) (_ []string, err error) {
	heads := s.firstListing
	s.firstListing = nil
	if heads == nil {
		heads, err = s.stash.Heads(ctx)
	}
	return namesIn(heads), s.explain(err)
}

func (s *secretItems) Delete(ctx context.Context, name string) error {
	return s.explain(s.stash.Delete(ctx, name))
}

func (s *secretItems) explain(err error) error {
	if errors.Is(err, kubestate.ErrForbidden) {
		return noPlace("the login needs to get, list, create, update and delete the Secrets whose names begin with %s: %s", s.stash.Name, err.Error())
	}
	return err
}

// secretReceipt is the receipt among those items. It is never written over one that has not been read.
type secretReceipt struct {
	items *secretItems
	head  kubestate.Head
	// isFresh is set until the head that came with the listing has been read.
	isFresh bool
}

// Get implements [guard.ReceiptPlace].
func (r *secretReceipt) Get(ctx context.Context) (string, error) {
	if !r.isFresh {
		heads, err := r.items.stash.Heads(ctx)
		if err != nil {
			return "", r.items.explain(err)
		}
		r.head = heads[receiptItem]
	}
	r.isFresh = false
	if r.head.Metadata.Name == "" {
		return "", nil
	}
	content, err := r.items.stash.Content(ctx, r.head)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.BackendUnreachable.Errorf("the receipt in the Secret %s is being replaced, or is damaged: call again, or else delete it", r.head.Metadata.Name)
	}
	return string(content), r.items.explain(err)
}

// Put implements [guard.ReceiptPlace].
func (r *secretReceipt) Put(ctx context.Context, receipt string) error {
	return r.items.explain(r.items.stash.Replace(ctx, receiptItem, r.head, []byte(receipt)))
}

// Delete implements [guard.ReceiptPlace].
func (r *secretReceipt) Delete(ctx context.Context) error {
	heads, err := r.items.stash.Heads(ctx)
	for name := range heads {
		err = errors.Join(err, r.items.stash.Delete(ctx, name))
	}
	if err == nil {
		err = r.items.stash.DeleteParts(ctx)
	}
	return r.items.explain(err)
}
