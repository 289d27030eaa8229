package recording

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"sync"
)

// Recorder writes the notes of a run that is under way. It is safe for concurrent use.
type Recorder struct {
	shelves DiskAndStash
	run     string

	mu    sync.Mutex
	notes notes
	// failure is the first, after which no create begins.
	failure error
}

var errClosed = errors.New("another machine has taken this apply for dead")

// Begin starts a recording. planned is the state that the plan starts from, or nil.
func (s DiskAndStash) Begin(ctx context.Context, header Header, planned []byte) (*Recorder, error) {
	r := &Recorder{shelves: s, run: header.Run.ID, notes: notes{Begun: new(big.Int)}}
	if s.Stash != nil {
		if err := s.Stash.Put(ctx, itemName(r.run, openItem), []byte(openItem)); err != nil {
			return nil, err
		}
	}
	if planned != nil {
		if err := s.put(ctx, itemName(r.run, plannedItem), planned); err != nil {
			return nil, err
		}
	}
	if err := r.write(ctx, r.notes); err != nil {
		return nil, err
	}
	// This comes last, since without it the others count for nothing.
	header.Format = format
	return r, s.put(ctx, itemName(r.run, headerItem), encode(header))
}

func encode[T Header | notes](item T) []byte {
	data, _ := json.Marshal(item) // text, numbers, and what has been JSON before
	return data
}

func (r *Recorder) write(ctx context.Context, n notes) error {
	return r.shelves.put(ctx, itemName(r.run, notesItem), encode(n))
}

// NoteLock notes the ID of the lock that the run's Terraform holds.
func (r *Recorder) NoteLock(ctx context.Context, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.notes.Lock = id; r.failure == nil {
		r.failure = r.write(ctx, r.notes)
	}
}

// Note must succeed before a provider gets a create. It takes several if the request
// could be any of them.
func (r *Recorder) Note(ctx context.Context, creates ...int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return r.failure
	}
	next := notes{Begun: new(big.Int).Set(r.notes.Begun), Lock: r.notes.Lock}
	for _, create := range creates {
		next.Begun.SetBit(next.Begun, create, 1)
	}
	if r.failure = r.write(ctx, next); r.failure == nil {
		r.failure = r.stillOpen(ctx)
	}
	if r.failure != nil {
		_ = r.write(ctx, r.notes) // or the create is merely named in vain
		return r.failure
	}
	r.notes = next
	return nil
}

// stillOpen comes after the note, as another machine reads the notes after it has closed
// the run. So either that machine sees the note, or the create does not begin.
func (r *Recorder) stillOpen(ctx context.Context) error {
	if r.shelves.Stash == nil {
		return nil
	}
	_, err := r.shelves.Stash.Get(ctx, itemName(r.run, openItem))
	if errors.Is(err, fs.ErrNotExist) {
		return errClosed
	}
	return err
}

// AnswerName is the item that the gateway itself writes to the disk, since it may outlive the host.
func (r *Recorder) AnswerName(create int) string { return itemName(r.run, answerKind(create)) }

// StashAnswer gives the stash its copy.
func (r *Recorder) StashAnswer(ctx context.Context, create int, answer []byte) {
	if r.shelves.Stash == nil {
		return
	}
	err := r.shelves.Stash.Put(ctx, r.AnswerName(create), answer)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && err != nil {
		r.failure = fmt.Errorf("an earlier answer is not in the stash: %w", err)
	}
}
