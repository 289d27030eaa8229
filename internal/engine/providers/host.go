package providers

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// turnLength ends a turn whose create never came, as after an error of Terraform's own.
// One that is merely late is then noted along with the next, and neither can be recovered.
const turnLength = 3 * time.Second

// stashRetries ride out a short failure of the stash. Creates wait meanwhile.
var stashRetries = []time.Duration{100 * time.Millisecond, 400 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second}

// host tells which object a request is for, and has a create noted.
//
// The request for an update or a delete has the object as the state has it.
// That for a create names only a type. But Terraform plans each create once more, writes its address
// to the journal, and only then sends the request. So the creates of a type take turns from
// the plan's reply to the request, and each finds one new address in the journal.
type host struct {
	ctx      context.Context
	recorder *recording.Recorder
	disk     recording.Dir
	key      redact.Key
	secrets  redact.Redactor
	creates  []Create
	writes   []planfile.Write
	// unseen is as in [Watch], without those that have been answered for. answering guards it.
	unseen    map[string]int
	answering sync.Mutex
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
	// changes maps what a request shows to the indexes of the changes that look so.
	changes map[look][]int
	// served counts the requests that have had a ticket, for deletes that look alike.
	served map[look]int
	// noDrain holds the indexes of the changes that an action follows.
	noDrain map[int]bool
	// stashed is closed once the stash has had every answer so far.
	stashed chan struct{}
}

// look is what the request for an update or a delete shows.
type look struct {
	gateway.Prior
	deletes bool
}

// alteration is a planned update or delete.
type alteration struct {
	look
	hasAction bool
}

// queue is the creates of one type.
type queue struct {
	// unclaimed are those that no request is known to be for.
	unclaimed map[int]bool
	// mixed are those that could not be told apart, and mixedRequests counts the requests for them.
	mixed         map[int]bool
	mixedRequests int
	// turn holds a value during one, and endTurn ends the latest.
	turn    chan struct{}
	endTurn func()
}

func newHost(files journal.Files, creates []Create, alterations []alteration) *host {
	h := &host{
		journal: files.Tail(), creates: creates, indexes: map[string]int{}, byType: map[string]*queue{},
		changes: map[look][]int{}, served: map[look]int{}, noDrain: map[int]bool{},
	}
	h.stashed = make(chan struct{})
	close(h.stashed)
	for i, planned := range alterations {
		index := len(creates) + i
		h.changes[planned.look] = append(h.changes[planned.look], index)
		h.changes[planned.byID()] = append(h.changes[planned.byID()], index)
		h.noDrain[index] = planned.hasAction
	}
	for i, create := range creates {
		h.noDrain[i] = len(create.AfterCreate) > 0
		if h.byType[create.Type] == nil {
			h.byType[create.Type] = &queue{unclaimed: map[int]bool{}, mixed: map[int]bool{}, turn: make(chan struct{}, 1), endTurn: func() {}}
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

// byID leaves out all values but the id, since a provider may have tidied them.
func (l look) byID() look {
	return look{gateway.Prior{Type: l.Type, Identity: l.Identity}, l.deletes}
}

// Note implements [gateway.Host].
func (h *host) Note(resourceType string) (gateway.Ticket, error) {
	candidates, certain := h.claim(resourceType)
	if err := h.note(append(h.answerForTerraform(), candidates...)...); err != nil || !certain {
		return gateway.Ticket{}, err
	}
	return h.ticket(candidates[0]), nil
}

// note also waits for the earlier answers, so that no object is made before the stash has those that it builds on.
func (h *host) note(creates ...int) error {
	earlier := h.lastStashed()
	err := h.recorder.Note(h.ctx, creates...)
	<-earlier
	return cmp.Or(err, h.recorder.Failure())
}

func (h *host) ticket(index int) gateway.Ticket {
	return gateway.Ticket{Index: index, File: h.disk.Path(h.recorder.AnswerName(index)), Key: h.key, NoDrain: h.noDrain[index]}
}

// Alter implements [gateway.Host].
func (h *host) Alter(prior gateway.Prior, deletes bool) (gateway.Ticket, error) {
	if deletes && len(h.indexes) > 0 {
		// What is deleted may be due to be made again, so it stays unless a create could begin now.
		if err := h.note(); err != nil {
			return gateway.Ticket{}, err
		}
	}
	index, found := h.match(look{prior, deletes})
	if !found {
		return gateway.Ticket{}, nil
	}
	return h.ticket(index), nil
}

// match returns the index of the change that a request is for. Deletes that look alike get theirs
// in any order, since their answers count only together.
func (h *host) match(asked look) (index int, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	alike := h.changes[asked]
	next := h.served[asked]
	if asked.deletes && next < len(alike) {
		h.served[asked]++
		return alike[next], true
	}
	for _, matches := range [][]int{alike, h.changes[asked.byID()]} {
		if len(matches) == 1 {
			return matches[0], true
		}
	}
	return 0, false
}

// claim returns the creates that a request can be for, which is nearly always one.
func (h *host) claim(resourceType string) (candidates []int, certain bool) {
	q := h.byType[resourceType]
	if q == nil {
		return nil, false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	announced, whole := h.journal.Creating()
	for _, address := range announced {
		if index, planned := h.indexes[address]; planned && q.unclaimed[index] {
			candidates = append(candidates, index)
		}
	}
	if len(candidates) == 0 || !whole {
		q.endTurn()
		return slices.Collect(maps.Keys(q.unclaimed)), false
	}
	for _, candidate := range candidates {
		q.mixed[candidate] = true
	}
	q.mixedRequests++
	certain = len(candidates) == 1
	// Until each of them has had its request, no other create gets a turn, since it would be mixed up with them.
	if certain || q.mixedRequests >= len(q.mixed) {
		maps.DeleteFunc(q.unclaimed, func(index int, _ bool) bool { return q.mixed[index] })
		clear(q.mixed)
		q.mixedRequests = 0
		q.endTurn()
	}
	return candidates, certain
}

// Answered implements [gateway.Host]. Terraform need not wait for the stash, since the next create does.
func (h *host) Answered(index int, answer []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.stashed
	stashed := make(chan struct{})
	h.stashed = stashed
	go func() {
		h.recorder.StashAnswer(h.ctx, index, answer)
		<-earlier
		close(stashed)
	}()
}

func (h *host) lastStashed() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stashed
}

// Secrets implements [gateway.Host].
func (h *host) Secrets(index int, attributes json.RawMessage) gateway.Secrets {
	var values map[string]any
	_ = json.Unmarshal(attributes, &values) // A delete has none.
	var found gateway.Secrets
	for name, value := range values {
		for _, leaf := range redact.Leaves(value) {
			if h.secrets.Holds(leaf) {
				found.In = append(found.In, name)
				found.Planned = h.writes[index].Planned
				break
			}
		}
	}
	return found
}
