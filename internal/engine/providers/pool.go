package providers

import (
	"fmt"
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
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evict(func(g *group) bool {
		return g.deployment == fresh.deployment && (g.setting != fresh.setting || !os.SameFile(g.cwd, fresh.cwd) || p.tooOld(g))
	})
	i := slices.IndexFunc(p.resting, func(g *group) bool { return g.deployment == fresh.deployment })
	if i < 0 {
		return fresh
	}
	kept := p.resting[i]
	p.resting, p.working[kept] = slices.Delete(p.resting, i, i+1), true
	return kept
}

// giveBack ends a call's use of its group, which it keeps or closes. The error is for a
// group that would be kept if the pool were larger.
func (p *Pool) giveBack(g *group, mayKeep bool) (err error) {
	kept := false
	defer func() {
		if !kept {
			g.Close()
		}
	}()
	if p == nil {
		return nil
	}
	mayKeep = mayKeep && g.Rest()
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.working, g); !mayKeep || p.closed {
		return nil
	}
	if size := memoryOf([]*group{g}); size > p.memory {
		return fmt.Errorf("they take %d MiB, and PoolConfig.Memory is %d MiB", size>>20, p.memory>>20)
	}
	p.resting, kept = append(p.resting, g), true
	p.tidy()
	return nil
}

// Forget ends the processes that it keeps for the deployment with that private directory.
func (p *Pool) Forget(deployment string) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evict(func(g *group) bool { return g.deployment == deployment })
}

// Close ends all that it has kept, and has it keep no more.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for g := range p.working {
		g.EndKept()
	}
	p.evict(func(*group) bool { return true })
	p.tidy()
}

// tidy enforces the limits, and arranges to do so again.
func (p *Pool) tidy() {
	p.evict(p.tooOld)
	for len(p.resting) > 0 && memoryOf(p.resting) > p.memory {
		unusedLongest := p.resting[0]
		p.evict(func(g *group) bool { return g == unusedLongest })
	}
	if p.tidier != nil {
		p.tidier.Stop()
	}
	if len(p.resting) > 0 {
		p.tidier = time.AfterFunc(min(tidyEvery, p.maxAge), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tidy()
		})
	}
}

func (p *Pool) tooOld(g *group) bool { return time.Since(g.born) >= p.maxAge }

func (p *Pool) evict(chosen func(*group) bool) {
	var ending sync.WaitGroup
	p.resting = slices.DeleteFunc(p.resting, func(g *group) bool {
		if !chosen(g) {
			return false
		}
		ending.Go(g.EndKept)
		return true
	})
	ending.Wait()
}

// memoryOf counts the pages of an executable once, since all its processes share them.
func memoryOf(groups []*group) (total int64) {
	byExecutable := map[string]int64{}
	for _, g := range groups {
		own, shared := g.Memory()
		total += own
		for path, size := range shared {
			byExecutable[path] = max(byExecutable[path], size)
		}
	}
	for _, size := range byExecutable {
		total += size
	}
	return total
}
