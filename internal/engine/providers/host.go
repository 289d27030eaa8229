package providers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// turnLength ends a turn whose create never came, as after an error of Terraform's own.
// One that is merely late is then noted along with the next, and neither can be recovered.
const turnLength = 3 * time.Second

// host tells which create a request is for, and has it noted.
//
// A request names only a type. But Terraform plans each create once more, writes its address
// to the journal, and only then sends the request. So the creates of a type take turns from
// the plan's reply to the request, and each finds one new address in the journal.
type host struct {
	ctx      context.Context
	recorder *recording.Recorder
	disk     recording.Dir
	key      redact.Key
	// heldLock asks the backend only once. It returns no ID for a lock that needs no noting.
	heldLock func() (string, error)
	noteLock sync.Once
	// lockErr is why the lock has not been noted.
	lockErr error

	mu      sync.Mutex
	journal *journal.Tail
	// indexes maps the addresses of the header's creates to their places in it.
	indexes map[string]int
	byType  map[string]*queue
}

// queue is the creates of one type.
type queue struct {
	// unclaimed are those that no request is known to be for.
	unclaimed map[int]bool
	// turn holds a value during one, and endTurn ends the latest.
	turn    chan struct{}
	endTurn func()
}

func newHost(files journal.Files, creates []Create) *host {
	h := &host{journal: files.Tail(), indexes: map[string]int{}, byType: map[string]*queue{}}
	for i, create := range creates {
		if h.byType[create.Type] == nil {
			h.byType[create.Type] = &queue{unclaimed: map[int]bool{}, turn: make(chan struct{}, 1), endTurn: func() {}}
		}
		h.indexes[create.Address] = i
		h.byType[create.Type].unclaimed[i] = true
	}
	return h
}

// FindLock implements [gateway.Host].
func (h *host) FindLock() { _, _ = h.heldLock() }

// ConfirmLock implements [gateway.Host].
func (h *host) ConfirmLock() {
	h.noteLock.Do(func() {
		var id string
		id, h.lockErr = h.heldLock()
		if id != "" {
			h.recorder.NoteLock(h.ctx, id)
		}
	})
}

// AwaitTurn implements [gateway.Host].
func (h *host) AwaitTurn(ctx context.Context, resourceType string) {
	q := h.byType[resourceType]
	if q == nil {
		return
	}
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return
	}
	end := sync.OnceFunc(func() { <-q.turn })
	timer := time.AfterFunc(turnLength, end)
	h.mu.Lock()
	defer h.mu.Unlock()
	q.endTurn = func() {
		timer.Stop()
		end()
	}
}

// Note implements [gateway.Host].
func (h *host) Note(resourceType string) (gateway.Ticket, error) {
	candidates, certain := h.claim(resourceType)
	if err := h.recorder.Note(h.ctx, candidates...); err != nil || !certain {
		return gateway.Ticket{}, err
	}
	return gateway.Ticket{Create: candidates[0], File: h.disk.Path(h.recorder.AnswerName(candidates[0])), Key: h.key}, nil
}

// claim returns the creates that a request can be for, which is nearly always one.
func (h *host) claim(resourceType string) (candidates []int, certain bool) {
	q := h.byType[resourceType]
	if q == nil {
		return nil, false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	defer q.endTurn()
	announced, whole := h.journal.Creating()
	for _, address := range announced {
		if index, planned := h.indexes[address]; planned && q.unclaimed[index] {
			candidates = append(candidates, index)
		}
	}
	switch {
	case len(candidates) == 0 || !whole:
		return slices.Collect(maps.Keys(q.unclaimed)), false
	case len(candidates) > 1:
		return candidates, false
	}
	delete(q.unclaimed, candidates[0])
	return candidates, true
}

// Answered implements [gateway.Host].
func (h *host) Answered(create int, answer []byte) { h.recorder.StashAnswer(h.ctx, create, answer) }
