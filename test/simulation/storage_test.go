package simulation

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// items are the recordings on a disk, or in the stash.
type items struct {
	content map[string][]byte
	// arrivedAt is when each name was first written. It outlasts the item.
	arrivedAt map[string]moment
	// damaged holds the names that a fault has deleted or cut short.
	damaged map[string]bool
}

func newItems() *items {
	return &items{content: map[string][]byte{}, arrivedAt: map[string]moment{}, damaged: map[string]bool{}}
}

func (i *items) names() []string {
	if i == nil || len(i.content) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(i.content))
}

func (i *items) put(name string, data []byte, now moment) {
	i.content[name] = data
	if i.arrivedAt[name] == 0 {
		i.arrivedAt[name] = now
	}
}

// hadBefore reports whether the item had been written by then.
func (i *items) hadBefore(name string, then moment) bool {
	return i.arrivedAt[name] != 0 && i.arrivedAt[name] < then
}

// damageOne deletes one of the items, or cuts it short.
func (i *items) damageOne(pick int) {
	names := i.names()
	if len(names) == 0 {
		return
	}
	name := names[pick%len(names)]
	i.damaged[name] = true
	if pick < 12 {
		delete(i.content, name)
		return
	}
	whole := i.content[name]
	i.content[name] = append([]byte("{"), whole[:len(whole)/2]...)
}

// storage is a disk's items or the stash's, as one call reaches them. It implements recording.Storage.
type storage struct {
	*call
	items *items
	// writesAt is the point that its writes come to.
	writesAt point
}

func (s storage) Put(_ context.Context, name string, data []byte) error {
	return s.write(s.writesAt, func() error {
		s.items.put(name, data, s.now())
		if s.machine.items.damaged[name] && !json.Valid(data) {
			// The copy of a damaged item is no better.
			s.items.damaged[name] = true
		}
		return nil
	})
}

func (s storage) Delete(_ context.Context, name string) error {
	return s.write(s.writesAt, func() error {
		delete(s.items.content, name)
		id, _, _ := strings.Cut(name, ".")
		r := s.runs[id]
		overlaps := s.pauses > 0 || r != nil && !r.call.ended
		if r != nil && r.machineName != s.machine.name && !r.checkpointed && overlaps {
			r.discardedEarly = true
		}
		return nil
	})
}

func (s storage) refusesToRead() bool { return s.writesAt == atStash && s.reach(atStashRead) == refuse }

func (s storage) Get(_ context.Context, name string) ([]byte, error) {
	if s.refusesToRead() {
		return nil, errRefused
	}
	if data, ok := s.items.content[name]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (s storage) List(context.Context) ([]string, error) {
	if s.refusesToRead() {
		return nil, errRefused
	}
	return s.items.names(), nil
}

func (s storage) GetReceipts(context.Context) (guard.StashedReceipts, error) {
	if s.refusesToRead() {
		return nil, errRefused
	}
	return maps.Clone(s.stashedReceipts), nil
}

func (s storage) ReplaceReceipts(_ context.Context, old guard.StashedReceipts, with ledger.Receipt) (name string, err error) {
	cutOff := s.upcoming(atStash) == loseAnswer
	err = s.write(atStash, func() error {
		name = strconv.Itoa(int(s.now()))
		s.stashedReceipts[name] = with
		for oldName := range old {
			if !cutOff {
				delete(s.stashedReceipts, oldName)
			}
		}
		return nil
	})
	return name, err
}
