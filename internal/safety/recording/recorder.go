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
	storage DiskAndStash
	run     string

	mu    sync.Mutex
	notes notes
	// failure is the first error in recording. Once it is set, no create begins.
	failure error
}

var errClosed = errors.New("another machine has taken this apply for dead")

// Begin starts a recording. planned is the state that the plan starts from, or nil.
func (s DiskAndStash) Begin(ctx context.Context, header Header, planned []byte) (*Recorder, error) {
	r := &Recorder{storage: s, run: header.Run.ID, notes: notes{Begun: new(big.Int), LockedOn: header.Machine}}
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
	// The header comes last, since without it the other items count for nothing.
	header.Format = format
	return r, s.put(ctx, itemName(r.run, headerItem), encode(header))
}

func encode[T Header | notes](item T) []byte {
	data, _ := json.Marshal(item) // These types hold only text, numbers and valid JSON.
	return data
}

func (r *Recorder) write(ctx context.Context, n notes) error {
	return r.storage.put(ctx, itemName(r.run, notesItem), encode(n))
}

// NoteLock notes the ID of the lock that the run's Terraform holds.
func (r *Recorder) NoteLock(ctx context.Context, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes.Lock = id
	if r.failure == nil {
		r.failure = r.write(ctx, r.notes)
	}
}

// Note records that a create has begun, and must succeed before the provider gets it. It takes
// the indexes of several creates if the request could be any of them.
func (r *Recorder) Note(ctx context.Context, creates ...int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return r.failure
	}
	next := r.notes
	next.Begun = new(big.Int).Set(r.notes.Begun)
	for _, create := range creates {
		next.Begun.SetBit(next.Begun, create, 1)
	}
	r.failure = r.write(ctx, next)
	if r.failure == nil {
		r.failure = r.requireOpen(ctx)
	}
	if r.failure != nil {
		// The note is taken back. If that fails too, the create is merely named in vain.
		_ = r.write(ctx, r.notes)
		return r.failure
	}
	r.notes = next
	return nil
}

// requireOpen fails if another machine has called [DiskAndStash.StopCreates]. It comes after the
// note, and that machine reads the notes afterwards, so either it sees the note or the create does not begin.
func (r *Recorder) requireOpen(ctx context.Context) error {
	if r.storage.Stash == nil {
		return nil
	}
	_, err := r.storage.Stash.Get(ctx, itemName(r.run, openItem))
	if errors.Is(err, fs.ErrNotExist) {
		return errClosed
	}
	return err
}

// AnswerName returns the name of an answer's item. The gateway itself writes that to the disk, since it may outlive the host.
func (r *Recorder) AnswerName(create int) string { return itemName(r.run, answerKind(create)) }

// StashAnswer gives the stash its copy of an answer. If that fails, no further create begins.
func (r *Recorder) StashAnswer(ctx context.Context, create int, answer []byte) {
	if r.storage.Stash == nil {
		return
	}
	err := r.storage.Stash.Put(ctx, r.AnswerName(create), answer)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && err != nil {
		r.failure = fmt.Errorf("an earlier answer is not in the stash: %w", err)
	}
}
