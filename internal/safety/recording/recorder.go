package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"sync"
	"time"
)

// Recorder writes the notes of a run that is under way. It is safe for concurrent use.
type Recorder struct {
	// Retries are the pauses before each further try of a step that fails. Set them before the first note.
	Retries []time.Duration

	storage DiskAndStash
	run     string

	// writing is held while the notes are written. The next write has all that was asked for meanwhile.
	writing sync.Mutex
	// written is the latest version that is stored, and lastWrite how long that took.
	written   int
	lastWrite time.Duration

	mu sync.Mutex
	// asked also has the creates that are waiting for their note. Each request raises its version.
	asked   notes
	version int
	// begun has only the creates that were let go ahead.
	begun *big.Int
	// failure is the first error in recording. Once it is set, no create begins.
	failure error
}

// After a write that is slower than slowWrite, the next waits a little for more notes.
const (
	slowWrite    = 20 * time.Millisecond
	maxGathering = 50 * time.Millisecond
)

var errClosed = errors.New("another machine has taken this apply for dead")

// Begin starts a recording. planned is the state that the plan starts from, or nil.
func (s DiskAndStash) Begin(ctx context.Context, header Header, planned []byte) (*Recorder, error) {
	r := &Recorder{storage: s, run: header.Run.ID, asked: notes{Begun: new(big.Int), LockedOn: header.Machine, Site: s.Site}, begun: new(big.Int)}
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
	if err := r.write(ctx, r.asked); err != nil {
		return nil, err
	}
	// The header comes last, since without it the other items count for nothing.
	header.Format = format
	return r, s.put(ctx, itemName(r.run, headerItem), encode(header))
}

func encode[T Header | notes | Answer](item T) []byte {
	data, _ := json.Marshal(item) // These types hold only text, numbers and valid JSON.
	return data
}

func (r *Recorder) write(ctx context.Context, n notes) error {
	return r.storage.put(ctx, itemName(r.run, notesItem), encode(n))
}

// NoteLock notes the ID of the lock that the run's Terraform holds.
func (r *Recorder) NoteLock(ctx context.Context, id string) {
	version := r.ask(func(n *notes) { n.Lock = id })
	_ = r.flush(ctx, version) // The next create meets the failure.
}

// Note records that a create has begun, and must succeed before the provider gets it. It takes
// the indexes of several creates if the request could be any of them. With none it finds out
// whether a create could begin.
func (r *Recorder) Note(ctx context.Context, creates ...int) error {
	if err := r.Failure(); err != nil {
		return err
	}
	version := r.ask(func(n *notes) { n.Begun = withBits(n.Begun, creates) })
	if r.flush(ctx, version) == nil {
		_ = r.fail(r.retry(ctx, func() error { return r.requireOpen(ctx) }))
	}
	err := r.admit(creates)
	if err != nil {
		r.takeBack(ctx)
	}
	return err
}

func withBits(set *big.Int, indexes []int) *big.Int {
	larger := new(big.Int).Set(set)
	for _, index := range indexes {
		larger.SetBit(larger, index, 1)
	}
	return larger
}

// ask changes the notes that are to be written, and returns their version.
func (r *Recorder) ask(change func(*notes)) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.asked)
	r.version++
	return r.version
}

// flush returns once that version of the notes, or a later one, is stored.
func (r *Recorder) flush(ctx context.Context, version int) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.Failure(); err != nil || r.written >= version {
		return err
	}
	if r.lastWrite > slowWrite {
		// Creates come in waves, and one that just misses a write has to wait for all of it.
		time.Sleep(min(r.lastWrite/4, maxGathering))
	}
	r.mu.Lock()
	latest := r.asked
	r.written = r.version
	r.mu.Unlock()
	began := time.Now()
	err := r.retry(ctx, func() error { return r.write(ctx, latest) })
	r.lastWrite = time.Since(began)
	return r.fail(err)
}

// Failure returns the error that bars further creates, or nil.
func (r *Recorder) Failure() error { return r.fail(nil) }

// fail keeps the first error, which it returns.
func (r *Recorder) fail(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = cmp.Or(r.failure, err)
	return r.failure
}

// admit lets the creates go ahead unless the recording has failed, so that none is ever taken back after it has begun.
func (r *Recorder) admit(creates []int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.begun = withBits(r.begun, creates)
	}
	return r.failure
}

// takeBack follows a failure. If it fails too, the creates that were waiting are merely named in vain.
func (r *Recorder) takeBack(ctx context.Context) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	final := r.asked
	final.Begun = r.begun
	r.mu.Unlock()
	_ = r.write(ctx, final)
}

// retry gives up early once another step has failed for good.
func (r *Recorder) retry(ctx context.Context, step func() error) error {
	err := step()
	for _, pause := range r.Retries {
		if err == nil || errors.Is(err, errClosed) || r.Failure() != nil {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
			err = step()
		}
	}
	return err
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
func (r *Recorder) AnswerName(index int) string { return itemName(r.run, answerKind(index)) }

// StashAnswer gives the stash its copy of an answer. If that fails, no further create begins.
func (r *Recorder) StashAnswer(ctx context.Context, index int, answer []byte) {
	if r.storage.Stash == nil {
		return
	}
	err := r.retry(ctx, func() error { return r.storage.Stash.Put(ctx, r.AnswerName(index), answer) })
	if err != nil {
		_ = r.fail(fmt.Errorf("an earlier answer is not in the stash: %w", err))
	}
}
