package tfsafe

import (
	"cmp"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/providers"
)

// PoolConfig sets the limits of a [Pool].
type PoolConfig struct {
	// Memory is how many bytes the providers that wait for a call may take together. Those
	// that have gone unused for longest make room. The default is 1 GiB.
	Memory int64
	// MaxAge is how long a provider is kept from its start, so that its login is
	// made afresh. The default is ten minutes.
	MaxAge time.Duration
}

// Pool keeps large providers running between calls, which spares a repeated plan their start
// and their login. A kept provider only plans, and only for the deployment that started it,
// while that has the same environment, credentials, provider settings and state. One that
// has died or hangs is replaced, and none outlives Close or this process.
//
// A Pool is safe for concurrent use, also by several engines. It needs Linux and a
// launcher: see [Main].
type Pool struct{ kept *providers.Pool }

// NewPool returns an empty pool, for [Config.Pool].
func NewPool(config PoolConfig) *Pool {
	return &Pool{providers.NewPool(cmp.Or(config.Memory, 1<<30), cmp.Or(config.MaxAge, 10*time.Minute))}
}

// Close returns once all providers that the pool has kept have ended. Calls
// that are under way, and later ones, go on without it.
func (p *Pool) Close() {
	if p != nil {
		p.kept.Close()
	}
}
