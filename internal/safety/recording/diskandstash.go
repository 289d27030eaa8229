package recording

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// DiskAndStash are where recordings are kept. Stash may be nil.
type DiskAndStash struct{ Disk, Stash Storage }

// all has the disk first, which never knows less than the stash.
func (s DiskAndStash) all() []Storage {
	if s.Stash == nil {
		return []Storage{s.Disk}
	}
	return []Storage{s.Disk, s.Stash}
}

func (s DiskAndStash) put(ctx context.Context, name string, data []byte) error {
	for _, shelf := range s.all() {
		if err := shelf.Put(ctx, name, data); err != nil {
			return err
		}
	}
	return nil
}

// Runs lists those of which anything is kept.
func (s DiskAndStash) Runs(ctx context.Context) ([]string, error) {
	runs := map[string]bool{}
	for _, shelf := range s.all() {
		names, err := shelf.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if run, _, found := strings.Cut(name, "."); found {
				runs[run] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(runs)), nil
}

// first returns an item from the first shelf that has it whole, or nil.
func (s DiskAndStash) first(ctx context.Context, name string, whole func([]byte) bool) ([]byte, error) {
	for _, shelf := range s.all() {
		switch data, err := shelf.Get(ctx, name); {
		case err == nil && whole(data):
			return data, nil
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return nil, nil
}

// Load returns a run's header and notes, or nil if one is lost or damaged.
func (s DiskAndStash) Load(ctx context.Context, run string) (*Recording, error) {
	for _, shelf := range s.all() {
		r, one := &Recording{shelves: s}, DiskAndStash{Disk: shelf}
		header, headerErr := one.first(ctx, itemName(run, headerItem), func(data []byte) bool { return json.Unmarshal(data, &r.Header) == nil })
		noted, notesErr := one.first(ctx, itemName(run, notesItem), func(data []byte) bool { return json.Unmarshal(data, &r.notes) == nil })
		switch err := errors.Join(headerErr, notesErr); {
		case err != nil:
			return nil, err
		case r.Format > format:
			return nil, fault.Invalid.Errorf("the recording of an apply has format %d, and this tfsafe knows %d: upgrade it", r.Format, format)
		case header != nil && noted != nil && r.Run.ID == run && r.Begun != nil:
			return r, nil
		}
	}
	return nil, nil
}

// MarkEnded notes that the Terraform of every run on this disk is gone.
func (s DiskAndStash) MarkEnded(ctx context.Context) error {
	disk := DiskAndStash{Disk: s.Disk}
	runs, err := disk.Runs(ctx)
	for _, run := range runs {
		r, loadErr := disk.Load(ctx, run)
		if err = errors.Join(err, loadErr); r != nil && !r.Ended {
			r.Ended = true
			err = errors.Join(err, s.Disk.Put(ctx, itemName(run, notesItem), encode(r.notes)))
		}
	}
	return err
}

// StopCreates keeps a run that may be alive from beginning any create that the recording
// which it returns does not have.
func (s DiskAndStash) StopCreates(ctx context.Context, run string) (*Recording, error) {
	if s.Stash != nil {
		if err := s.Stash.Delete(ctx, itemName(run, openItem)); err != nil {
			return nil, err
		}
	}
	return s.Load(ctx, run)
}

// CopyToStash gives the stash what it lacks of a run that has ended on this machine. refused
// is the state that was rescued from it, or nil.
func (s DiskAndStash) CopyToStash(ctx context.Context, run string, refused []byte) error {
	if s.Stash == nil {
		return nil
	}
	stashed, stashErr := s.Stash.List(ctx)
	kept, diskErr := s.Disk.List(ctx)
	if err := errors.Join(stashErr, diskErr); err != nil || !slices.Contains(stashed, itemName(run, headerItem)) {
		return err
	}
	if name := itemName(run, refusedItem); refused != nil && !slices.Contains(stashed, name) {
		if err := s.Stash.Put(ctx, name, refused); err != nil {
			return err
		}
	}
	kept = slices.DeleteFunc(kept, func(name string) bool {
		return !strings.HasPrefix(name, itemName(run, answerItem)) || slices.Contains(stashed, name)
	})
	// The notes come last, since they say that the run has ended.
	for _, name := range append(kept, itemName(run, notesItem)) {
		data, err := s.Disk.Get(ctx, name)
		if err == nil && (name != itemName(run, notesItem) || json.Valid(data)) {
			err = s.Stash.Put(ctx, name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Discard deletes all of a run.
func (s DiskAndStash) Discard(ctx context.Context, run string) error {
	return s.remove(ctx, run, func(string) bool { return true })
}

func (s DiskAndStash) remove(ctx context.Context, run string, chosen func(kind string) bool) error {
	for _, shelf := range slices.Backward(s.all()) {
		names, err := shelf.List(ctx)
		if err != nil {
			return err
		}
		for _, name := range names {
			if kind, ours := strings.CutPrefix(name, itemName(run, "")); ours && chosen(kind) {
				if err := shelf.Delete(ctx, name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Purge deletes every run, and the receipt.
func (s DiskAndStash) Purge(ctx context.Context) error {
	runs, err := s.Runs(ctx)
	for _, run := range runs {
		err = errors.Join(err, s.Discard(ctx, run))
	}
	if err != nil || s.Stash == nil {
		return err
	}
	return s.Stash.Delete(ctx, ReceiptItem)
}
