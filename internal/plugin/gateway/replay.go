package gateway

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Replay sends a transcript's calls to the lender's processes, each once those have ended that had
// ended before it in the plan. So no more are under way than were then. It begins none after the first
// reply that differs, and returns an error that names that call. The lender must be open.
func (l *Lender) Replay(ctx context.Context, t Transcript) error {
	l.offerAndStart(t.Schemas)
	relays := map[string]*relay{}
	unanswered := map[string]int{}
	defer func() {
		for _, r := range relays {
			r.finish()
		}
	}()
	for _, c := range t.Calls {
		unanswered[c.Gateway]++
		if relays[c.Gateway] != nil {
			continue
		}
		r, err := l.newRelay(ctx, c.Provider, t.Schemas[c.Provider])
		if err != nil {
			return err
		}
		relays[c.Gateway] = r
	}

	var mu sync.Mutex
	return inOrder(t.Calls, func(c Call) error {
		mu.Lock()
		r := relays[c.Gateway]
		mu.Unlock()
		err := r.replay(ctx, c)
		mu.Lock()
		defer mu.Unlock()
		unanswered[c.Gateway]--
		if unanswered[c.Gateway] == 0 { // The next step of the plan may then have the same process.
			r.finish()
			delete(relays, c.Gateway)
		}
		return err
	})
}

// inOrder returns the first error, once no call is under way.
func inOrder(calls []Call, send func(Call) error) (failure error) {
	type outcome struct {
		index int
		err   error
	}
	waiting := make([]int, len(calls))
	for i := range waiting {
		waiting[i] = i
	}
	slices.SortStableFunc(waiting, func(a, b int) int { return calls[a].After - calls[b].After })
	outcomes := make(chan outcome)
	ended := make([]bool, len(calls))
	var leading, underWay int // The leading calls have all ended.
	for {
		for failure == nil && len(waiting) > 0 && calls[waiting[0]].After <= leading {
			next := waiting[0]
			waiting = waiting[1:]
			underWay++
			go func() { outcomes <- outcome{next, send(calls[next])} }()
		}
		if underWay == 0 {
			break
		}
		o := <-outcomes
		underWay--
		ended[o.index] = true
		for leading < len(calls) && ended[leading] {
			leading++
		}
		if failure == nil {
			failure = o.err
		}
	}
	if failure == nil && leading < len(calls) {
		return fmt.Errorf("call %d of the transcript follows itself", leading)
	}
	return failure
}

// newRelay returns one that stands for a gateway in the host, and so treats a process as that would.
func (l *Lender) newRelay(ctx context.Context, provider string, schema Schema) (*relay, error) {
	r, err := newRelay(ctx, Settings{Provider: provider, Schema: schema})
	if err != nil {
		return nil, err
	}
	r.surroundings = surroundings{dir: l.launch.Dir, env: l.launch.Env}
	r.recall = l.knownValidations
	r.obtain = func(configuration key) (*upstream, error) {
		return l.lendToHost(ctx, loanRequest{Provider: provider, Configuration: configuration})
	}
	return r, nil
}

// replay leaves the provider's own words out of its error, since they may quote a secret.
func (r *relay) replay(ctx context.Context, c Call) error {
	name, _, _ := strings.Cut(filepath.Base(c.Provider), "_")
	if !onlyReads(c.Method) {
		return fmt.Errorf("the call %s to %s may do more than read", path.Base(c.Method), name)
	}
	r.unsettled.Add(1)
	reply, err := r.read(ctx, c.Method, c.Request)
	if !completed(err) {
		return fmt.Errorf("%s has not answered the call %s", name, path.Base(c.Method))
	}
	r.unsettled.Add(-1)
	if digest := digestOfReply(c.Method, reply, err); digest != c.Reply || digest == "" {
		return fmt.Errorf("%s has a new answer to the call %s", name, path.Base(c.Method))
	}
	return nil
}

// finish gives the relay's provider back, if it has had one.
func (r *relay) finish() {
	r.end(errShutDown)
	_ = r.wait() // The calls have reported any failure.
}
