package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/big"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
)

// DiskAndStash holds the two places where recordings are kept. Stash may be nil.
type DiskAndStash struct {
	Disk, Stash Storage
	// Site is where the disk is now.
	Site ledger.Site
	// DeletesAtOnce is how many items may be deleted at the same time, if more than one.
	DeletesAtOnce int
}

// all lists the disk first, since it never knows less than the stash, unless it is a copy.
func (s DiskAndStash) all() []Storage {
	if s.Stash == nil {
		return []Storage{s.Disk}
	}
	return []Storage{s.Disk, s.Stash}
}

func (s DiskAndStash) put(ctx context.Context, name string, data []byte) error {
	for _, storage := range s.all() {
		if err := storage.Put(ctx, name, data); err != nil {
			return err
		}
	}
	return nil
}

// names returns those of the items that are kept in either place.
func (s DiskAndStash) names(ctx context.Context) (map[string]bool, error) {
	kept := map[string]bool{}
	for _, storage := range s.all() {
		names, err := storage.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			kept[name] = true
		}
	}
	return kept, nil
}

// Runs lists the IDs of the runs of which anything is kept.
func (s DiskAndStash) Runs(ctx context.Context) ([]string, error) {
	names, err := s.names(ctx)
	runs := map[string]bool{}
	for name := range names {
		if run, _, ok := strings.Cut(name, "."); ok {
			runs[run] = true
		}
	}
	return slices.Sorted(maps.Keys(runs)), err
}

// getJSON returns an item, decrypted with the key, from the first storage in which it is
// valid JSON. It returns nil if there is none.
func (s DiskAndStash) getJSON(ctx context.Context, name string, key redact.Key) ([]byte, error) {
	for _, storage := range s.all() {
		data, err := getIfExists(ctx, storage, name)
		if err != nil {
			return nil, err
		}
		plain, err := key.Open(data)
		if err == nil && json.Valid(plain) {
			return plain, nil
		}
	}
	return nil, nil
}

// getIfExists returns nil, and no error, for an item that does not exist.
func getIfExists(ctx context.Context, storage Storage, name string) ([]byte, error) {
	data, err := storage.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Load returns a run's header and notes from the first storage that has both whole. Failing that, it returns
// notes that name a lock, or else nil. A disk that may be a copy comes after the stash.
func (s DiskAndStash) Load(ctx context.Context, run string) (*Recording, error) {
	var onlyLock, copied *Recording
	for i, storage := range s.all() {
		headerData, headerErr := getIfExists(ctx, storage, itemName(run, headerItem))
		notesData, notesErr := getIfExists(ctx, storage, itemName(run, notesItem))
		if err := errors.Join(headerErr, notesErr); err != nil {
			return nil, err
		}
		r := &Recording{storage: s}
		hasHeader := json.Unmarshal(headerData, &r.Header) == nil && r.Run.ID == run
		hasNotes := json.Unmarshal(notesData, &r.notes) == nil && r.Begun != nil
		if r.Format > format {
			return nil, fault.Invalid.Errorf("the recording of an apply has format %d, and this tfsafe knows %d: upgrade it", r.Format, format)
		}
		mayBeOutdated := i == 0 && !r.Ended && !s.Site.HasFilesOf(r.Site)
		if hasHeader && hasNotes && mayBeOutdated {
			copied = r
			continue
		}
		if hasHeader && hasNotes {
			return r.withLockOf(copied), nil
		}
		if onlyLock == nil && hasNotes && r.Lock != "" && r.LockedOn != "" {
			onlyLock = &Recording{Header: Header{Machine: r.LockedOn}, notes: r.notes, OnlyLock: true}
		}
	}
	if copied != nil {
		copied.OnlyLock = copied.Begun.Sign() == 0
		// The run may have gone on after the copy was made, so all counts as begun. This number has every bit set.
		copied.Begun = big.NewInt(-1)
		return copied.withLockOf(onlyLock), nil
	}
	return onlyLock, nil
}

// withLockOf fills in the lock from other notes of the run, which may be nil.
func (r *Recording) withLockOf(other *Recording) *Recording {
	if other != nil {
		r.Lock = cmp.Or(r.Lock, other.Lock)
	}
	return r
}

// MarkEnded follows the finding of an unlocked journal. It notes that the Terraform of every run that has
// written to this very disk is gone. A copy of a journal has no lock, and so proves nothing.
func (s DiskAndStash) MarkEnded(ctx context.Context) error {
	disk := s
	disk.Stash = nil
	runs, err := disk.Runs(ctx)
	for _, run := range runs {
		r, loadErr := disk.Load(ctx, run)
		err = errors.Join(err, loadErr)
		if r != nil && !r.Ended && s.Site.HasFilesOf(r.Site) {
			r.Ended = true
			err = errors.Join(err, s.Disk.Put(ctx, itemName(run, notesItem), encode(r.notes)))
		}
	}
	return err
}

// StopCreates keeps a run that may be alive from beginning any further create. The recording
// that it returns therefore has every create that will ever begin.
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
	onDisk, diskErr := s.Disk.List(ctx)
	if err := errors.Join(stashErr, diskErr); err != nil || !slices.Contains(stashed, itemName(run, headerItem)) {
		return err
	}
	refusedName := itemName(run, refusedItem)
	if refused != nil && !slices.Contains(stashed, refusedName) {
		if err := s.Stash.Put(ctx, refusedName, refused); err != nil {
			return err
		}
	}
	missingAnswers := slices.DeleteFunc(onDisk, func(name string) bool {
		return !strings.HasPrefix(name, itemName(run, answerItem)) || slices.Contains(stashed, name)
	})
	// The notes come last, since they say that the run has ended.
	notesName := itemName(run, notesItem)
	for _, name := range append(missingAnswers, notesName) {
		data, err := s.Disk.Get(ctx, name)
		if err == nil && (name != notesName || areFinal(data)) {
			err = s.Stash.Put(ctx, name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// areFinal reports whether the notes are whole and say that the run has ended. Any others may be older than the stash's.
func areFinal(data []byte) bool {
	var n notes
	return json.Unmarshal(data, &n) == nil && n.Ended
}

// Discard deletes all of a run's items.
func (s DiskAndStash) Discard(ctx context.Context, run string) error {
	return s.remove(ctx, run, func(string) bool { return true })
}

// remove deletes a run's items of the chosen kinds, from the stash first.
func (s DiskAndStash) remove(ctx context.Context, run string, chosen func(kind string) bool) error {
	for _, storage := range slices.Backward(s.all()) {
		names, err := storage.List(ctx)
		if err != nil {
			return err
		}
		others := func(name string) bool {
			kind, ofRun := strings.CutPrefix(name, itemName(run, ""))
			return !ofRun || !chosen(kind)
		}
		for group := range slices.Chunk(slices.DeleteFunc(names, others), max(s.DeletesAtOnce, 1)) {
			if err := deleteAtOnce(ctx, storage, group); err != nil {
				return err
			}
		}
	}
	return nil
}

func deleteAtOnce(ctx context.Context, storage Storage, names []string) error {
	var others errgroup.Group
	for _, name := range names[1:] {
		others.Go(func() error { return storage.Delete(ctx, name) })
	}
	return cmp.Or(storage.Delete(ctx, names[0]), others.Wait())
}

// Purge deletes every item. The receipts go last, since they say which runs are settled.
func (s DiskAndStash) Purge(ctx context.Context) error {
	runs, err := s.Runs(ctx)
	for _, run := range runs {
		err = errors.Join(err, s.Discard(ctx, run))
	}
	if err != nil || s.Stash == nil {
		return err
	}
	names, err := s.Stash.List(ctx)
	for _, name := range names {
		if IsReceipt(name) {
			err = errors.Join(err, s.Stash.Delete(ctx, name))
		}
	}
	return err
}
