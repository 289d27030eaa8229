package providers

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
)

// tidyEvery is how often a pool that holds anything measures it again.
const tidyEvery = 5 * time.Second

// group is the provider processes of one deployment.
type group struct {
	*gateway.Lender
	// deployment is its private directory, and setting a digest of all that the processes start with.
	deployment, setting string
	cwd                 os.FileInfo
	born                time.Time
}

// Pool keeps groups between calls. A nil Pool keeps none.
type Pool struct {
	memory int64
	maxAge time.Duration

	mu sync.Mutex
	// resting begins with the group that has gone unused for longest.
	resting []*group
	// working are the groups that it has handed to a call.
	working map[*group]bool
	tidier  *time.Timer
	closed  bool
	// evicted are the groups that change is about to end, and ending counts those that have not yet ended.
	evicted []*group
	ending  sync.WaitGroup
}

// NewPool returns an empty one.
func NewPool(memory int64, maxAge time.Duration) *Pool {
	return &Pool{memory: memory, maxAge: maxAge, working: map[*group]bool{}}
}

// take returns the group that it keeps if that is like the new one, and otherwise the new one.
func (p *Pool) take(fresh *group) *group {
	if p == nil {
		return fresh
	}
	taken := fresh
	p.change(func() {
		i := slices.IndexFunc(p.resting, func(g *group) bool { return g.deployment == fresh.deployment })
		if i < 0 {
			return
		}
		kept := p.resting[i]
		p.resting = slices.Delete(p.resting, i, i+1)
		if kept.setting != fresh.setting || !os.SameFile(kept.cwd, fresh.cwd) || p.tooOld(kept) {
			p.evicted = append(p.evicted, kept)
			return
		}
		p.working[kept] = true
		taken = kept
	})
	return taken
}

// giveBack ends a call's use of its group, which it keeps or closes. The error is for a
// group that would be kept if the pool were larger.
func (p *Pool) giveBack(g *group, mayKeep bool) (err error) {
	if p == nil {
		g.Close()
		return nil
	}
	keep := mayKeep && g.Rest()
	if keep {
		err = p.requireRoomFor(g)
		keep = err == nil
	}
	p.change(func() {
		delete(p.working, g)
		keep = keep && !p.closed
		if keep {
			p.resting = append(p.resting, g)
			p.tidy()
		}
	})
	if !keep {
		g.Close()
	}
	return err
}

func (p *Pool) requireRoomFor(g *group) error {
	if size := memoryOf([]*group{g})[0]; size > p.memory {
		return fmt.Errorf("they take %d MiB, and PoolConfig.Memory is %d MiB", size>>20, p.memory>>20)
	}
	return nil
}

// Forget ends the processes that it keeps for the deployment with that private directory.
func (p *Pool) Forget(deployment string) {
	if p != nil {
		p.change(func() { p.evict(func(g *group) bool { return g.deployment == deployment }) })
	}
}

// Close ends all that it has kept, and has it keep no more.
func (p *Pool) Close() {
	if p == nil {
		return
	}
	p.change(func() {
		p.closed = true
		p.evicted = slices.AppendSeq(p.evicted, maps.Keys(p.working))
		clear(p.working)
		p.evict(func(*group) bool { return true })
		p.tidy()
	})
	p.ending.Wait()
}

// change runs edit under the lock. It waits for the evicted groups only after that, so that a
// provider which hangs holds up no other call.
func (p *Pool) change(edit func()) {
	p.mu.Lock()
	edit()
	var ended sync.WaitGroup
	for _, g := range p.evicted {
		ended.Add(1)
		p.ending.Go(func() {
			defer ended.Done()
			g.EndKept()
		})
	}
	p.evicted = nil
	p.mu.Unlock()
	ended.Wait()
}

// tidy enforces the limits, and arranges to do so again.
func (p *Pool) tidy() {
	p.evict(p.tooOld)
	sizes := memoryOf(p.resting)
	for i := 0; i < len(sizes) && sizes[i] > p.memory; i++ {
		p.evicted = append(p.evicted, p.resting[0])
		p.resting = slices.Delete(p.resting, 0, 1)
	}
	if p.tidier != nil {
		p.tidier.Stop()
	}
	if len(p.resting) > 0 {
		p.tidier = time.AfterFunc(min(tidyEvery, p.maxAge), func() { p.change(p.tidy) })
	}
}

func (p *Pool) tooOld(g *group) bool { return time.Since(g.born) >= p.maxAge }

func (p *Pool) evict(chosen func(*group) bool) {
	var staying []*group
	for _, g := range p.resting {
		if chosen(g) {
			p.evicted = append(p.evicted, g)
		} else {
			staying = append(staying, g)
		}
	}
	p.resting = staying
}

// memoryOf returns, for each group, what it takes together with those after it. The pages of
// an executable count once, since all its processes share them.
func memoryOf(groups []*group) []int64 {
	sizes := make([]int64, len(groups))
	byExecutable := map[string]int64{}
	var total int64
	for i, g := range slices.Backward(groups) {
		own, shared := g.Memory()
		total += own
		for path, size := range shared {
			total += max(0, size-byExecutable[path])
			byExecutable[path] = max(byExecutable[path], size)
		}
		sizes[i] = total
	}
	return sizes
}
