package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// whoAmI has a plan show the region or login that its provider has.
const whoAmI = `
variable "region" { default = "north" }
provider "probe" { region = var.region }
data "probe_process" "this" {}
output "region" { value = data.probe_process.this.region }
`

func pooled(t *testing.T, config tfsafe.PoolConfig) (site, *tfsafe.Pool) {
	pool := tfsafe.NewPool(config)
	t.Cleanup(pool.Close)
	s := forced(t, func(c *tfsafe.Config) { c.Pool = pool })
	return s.warm(t, s.module(whoAmI)), pool
}

// keep observes, and returns the process that the pool then has.
func (s site) keep(t *testing.T, d tfsafe.Deployment) int {
	s.MustObserve(t, d)
	pid := s.noted("configure")[0].pid
	require.True(t, alive(pid))
	s.starts()
	return pid
}

func (s site) region(t *testing.T, d tfsafe.Deployment) string {
	d.Diff = true
	return strings.Trim(s.MustObserve(t, d).Plan.Outputs[0].Attributes[0].After, `"`)
}

func TestARepeatStartsNoProvider(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		pool := tfsafe.NewPool(tfsafe.PoolConfig{})
		defer pool.Close()
		s := newSite(t, binary, "legacy", tfsafe.Always, func(c *tfsafe.Config) { c.Pool = pool })
		d := s.module(aliases)
		d.Vars = map[string]any{"text": "one"}
		s.MustDeploy(t, d)
		s.requireAllEnded(t) // since they have applied
		s.starts()
		s.MustDeploy(t, d)
		kept := s.noted("configure")
		require.Equal(t, 2, s.starts())
		assert.Equal(t, "north south", et.Output[string](t, s.MustDeploy(t, d), "regions"))
		assert.Zero(t, s.starts())

		d.Replace = []string{"probe_thing.near"}
		s.MustDeploy(t, d)
		assert.GreaterOrEqual(t, len(s.noted("configure")), 3, "two new providers make the plan again, before the apply has its own")
		assert.False(t, slices.ContainsFunc(kept, func(n note) bool { return n.pid == s.noted("create")[0].pid }), "a kept provider only plans")
		assert.False(t, alive(kept[0].pid) || alive(kept[1].pid))
	})
}

func TestAKeptProviderServesNothingThatDiffers(t *testing.T) {
	rotate := func(t *testing.T, path string) { require.NoError(t, os.WriteFile(path, []byte("second"), 0o600)) }
	for name, c := range map[string]struct {
		before, change func(t *testing.T, s site, d *tfsafe.Deployment)
		want           string
	}{
		"deployment":  {want: "north", change: func(_ *testing.T, _ site, d *tfsafe.Deployment) { d.ID = "other" }},
		"environment": {want: "north", change: func(_ *testing.T, _ site, d *tfsafe.Deployment) { d.Env["PROBE_REGION"] = "any" }},
		"settings":    {want: "south", change: func(_ *testing.T, _ site, d *tfsafe.Deployment) { d.Vars = map[string]any{"region": "south"} }},
		"credential file": {
			want: "second",
			before: func(_ *testing.T, _ site, d *tfsafe.Deployment) {
				d.CredentialFiles = map[string][]byte{"PROBE_LOGIN_FILE": []byte("first")}
			},
			change: func(_ *testing.T, _ site, d *tfsafe.Deployment) {
				d.CredentialFiles["PROBE_LOGIN_FILE"] = []byte("second")
			},
		},
		"file that the environment names": {
			want:   "second",
			before: func(_ *testing.T, s site, d *tfsafe.Deployment) { d.Env["PROBE_LOGIN_FILE"] = s.state + ".login" },
			change: func(t *testing.T, s site, _ *tfsafe.Deployment) { rotate(t, s.state+".login") },
		},
		"directory of logins": {
			want:   "north",
			before: func(_ *testing.T, s site, d *tfsafe.Deployment) { d.Env["DOCKER_CONFIG"] = filepath.Dir(s.state) },
			change: func(t *testing.T, s site, _ *tfsafe.Deployment) {
				rotate(t, filepath.Join(filepath.Dir(s.state), "config.json"))
			},
		},
		"usual file of logins": {
			want:   "north",
			before: func(_ *testing.T, s site, d *tfsafe.Deployment) { d.Env["HOME"] = filepath.Dir(s.state) },
			change: func(t *testing.T, s site, _ *tfsafe.Deployment) {
				rotate(t, filepath.Join(filepath.Dir(s.state), ".vault-token"))
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := pooled(t, tfsafe.PoolConfig{})
			d := s.module(whoAmI)
			if c.before != nil {
				c.before(t, s, &d)
			}
			kept := s.keep(t, d)
			c.change(t, s, &d)
			if got := s.region(t, d); d.CredentialFiles == nil { // whose content is hidden
				assert.Equal(t, c.want, got)
			}
			require.Len(t, s.noted("configure"), 1)
			assert.NotEqual(t, kept, s.noted("configure")[0].pid)
			assert.Equal(t, c.want, s.noted("configure")[0].detail)
			assert.Equal(t, d.ID != s.id, alive(kept))
		})
	}
}

func TestAKeptProviderThatFailsIsReplacedWithNoError(t *testing.T) {
	atWork := func(signal syscall.Signal) func(*testing.T, site, int) {
		return func(t *testing.T, s site, pid int) {
			require.NoError(t, os.WriteFile(s.log+".wait", nil, 0o600))
			go func() {
				assert.Eventually(t, func() bool { return len(s.noted("wait")) > 0 }, patience, tick)
				assert.NoError(t, syscall.Kill(pid, signal))
				// A signal takes a moment to reach every thread, and the read must not end meanwhile.
				assert.Eventually(t, func() bool { return !alive(pid) }, patience, tick)
				assert.NoError(t, os.Remove(s.log+".wait"))
			}()
		}
	}
	for name, fail := range map[string]func(*testing.T, site, int){
		"dead":          func(t *testing.T, _ site, pid int) { require.NoError(t, syscall.Kill(pid, syscall.SIGKILL)) },
		"hung":          func(t *testing.T, _ site, pid int) { require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP)) },
		"dies at work":  atWork(syscall.SIGKILL),
		"hangs at work": atWork(syscall.SIGSTOP),
		"logged out": func(t *testing.T, s site, pid int) {
			require.NoError(t, os.WriteFile(fmt.Sprint(s.log, ".expired-", pid), nil, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := pooled(t, tfsafe.PoolConfig{})
			kept := s.keep(t, s.module(whoAmI))
			fail(t, s, kept)
			assert.Equal(t, "north", s.region(t, s.module(whoAmI)))
			assert.False(t, alive(kept))
			assert.Equal(t, 1, s.starts())
			assert.NotContains(t, s.Notices(), "without the provider gateway")
		})
	}
}

func TestNoProviderOutlivesClose(t *testing.T) {
	s, pool := pooled(t, tfsafe.PoolConfig{})
	busy := s.another(t, "busy")
	idle, working := s.keep(t, s.module(whoAmI)), busy.keep(t, busy.module(whoAmI))
	require.NoError(t, os.WriteFile(busy.log+".wait", nil, 0o600))
	var closing sync.WaitGroup
	closing.Go(func() {
		assert.Eventually(t, func() bool { return len(busy.noted("wait")) > 0 }, patience, tick)
		pool.Close()
		assert.False(t, alive(idle) || alive(working))
		assert.NoError(t, os.Remove(busy.log+".wait"))
	})
	assert.Equal(t, "north", busy.region(t, busy.module(whoAmI)))
	closing.Wait()
	busy.requireAllEnded(t)
}

func TestAPoolLetsGoOfWhatItMayNotKeep(t *testing.T) {
	t.Run("old", func(t *testing.T) {
		s, _ := pooled(t, tfsafe.PoolConfig{MaxAge: 2 * time.Second})
		s.MustObserve(t, s.module(whoAmI))
		require.Eventually(t, func() bool { return !alive(s.noted("start")[0].pid) }, patience, tick)
	})
	t.Run("large", func(t *testing.T) {
		s, _ := pooled(t, tfsafe.PoolConfig{Memory: 1 << 20})
		s.MustObserve(t, s.module(whoAmI))
		s.requireAllEnded(t)
		assert.Contains(t, s.Notices(), "PoolConfig.Memory is 1 MiB")
	})
	t.Run("with a child", func(t *testing.T) {
		s, _ := pooled(t, tfsafe.PoolConfig{})
		d := s.module(whoAmI)
		d.Env["PROBE_TUNNEL"] = "wanted"
		s.MustObserve(t, d)
		s.requireAllEnded(t)
		tunnel, err := strconv.Atoi(s.noted("tunnel")[0].detail)
		require.NoError(t, err)
		assert.False(t, alive(tunnel))
	})
	t.Run("forgotten", func(t *testing.T) {
		s, _ := pooled(t, tfsafe.PoolConfig{})
		kept := s.keep(t, s.module(whoAmI))
		require.NoError(t, s.Forget(t.Context(), s.module(whoAmI)))
		assert.False(t, alive(kept))
	})
	t.Run("purged", func(t *testing.T) {
		s, _ := pooled(t, tfsafe.PoolConfig{})
		kept := s.keep(t, s.module(whoAmI))
		require.NoError(t, s.Purge(t.Context(), s.module(whoAmI)))
		assert.False(t, alive(kept))
	})
}

// memoryOf reads a figure of a process's status, in bytes. One that has ended has none.
func memoryOf(pid int, name string) (size int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	_, _ = fmt.Sscan(rest, &size)
	return size << 10
}

// Each deployment has a twin in an engine without a pool. Three are visited at a time, and
// each five times in a row, so that the pool both serves and evicts.
func TestASoakThroughASmallPool(t *testing.T) {
	deployments := 6
	if testenv.IsLong() {
		deployments = 200
	}
	sample, _ := pooled(t, tfsafe.PoolConfig{})
	one := sample.keep(t, sample.module(whoAmI))
	room := memoryOf(one, "RssFile")*11/10 + memoryOf(one, "RssAnon")*11/2
	pool := tfsafe.NewPool(tfsafe.PoolConfig{Memory: room})
	defer pool.Close()
	with := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Always, func(c *tfsafe.Config) { c.Pool = pool })
	without := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Always)

	var mu sync.Mutex
	var started []int
	spared, killed, rotated, mostAlive := 0, 0, 0, 0
	live := func(id int) {
		random := rand.New(rand.NewPCG(17, uint64(id)))
		twins := []site{with.another(t, fmt.Sprint(id)), without.another(t, fmt.Sprint(id))}
		login := "first"
		last := 0
		for visit := range 5 {
			mu.Lock()
			if fate := random.IntN(4); visit > 1 && fate == 0 {
				login, rotated = fmt.Sprint("login-", visit), rotated+1
			} else if visit > 1 && fate == 1 && alive(last) {
				_, killed = syscall.Kill(last, syscall.SIGKILL), killed+1
			}
			mu.Unlock()
			var outcomes []outcome
			for _, s := range twins {
				require.NoError(t, os.WriteFile(s.state+".login", []byte(login), 0o600))
				s.env = map[string]string{"PROBE_LOGIN_FILE": s.state + ".login"}
				result, got := s.take(t, step{config: whoAmI + thing("thing", "a")})
				require.Equal(t, login, et.Output[string](t, result, "region"))
				outcomes = append(outcomes, got)
			}
			require.Equal(t, outcomes[1], outcomes[0], "deployment %d, visit %d", id, visit)
			mu.Lock()
			for _, n := range twins[0].noted("start") {
				started, last = append(started, n.pid), n.pid
			}
			if twins[0].starts() == 0 {
				spared++
			}
			mu.Unlock()
		}
	}
	for batch := range slices.Chunk(rand.New(rand.NewPCG(17, 0)).Perm(deployments), 3) {
		var running sync.WaitGroup
		for _, id := range batch {
			running.Go(func() { live(id) })
		}
		running.Wait()
		var own, shared int64
		started = slices.DeleteFunc(started, func(pid int) bool { return !alive(pid) })
		for _, pid := range started {
			own, shared = own+memoryOf(pid, "RssAnon"), max(shared, memoryOf(pid, "RssFile"))
		}
		require.LessOrEqual(t, own+shared, room)
		mostAlive = max(mostAlive, len(started))
	}
	t.Logf("%d calls needed no start; %d kills, %d rotations; at most %d providers in %d MiB", spared, killed, rotated, mostAlive, room>>20)
	assert.Positive(t, min(spared, killed, rotated))
	pool.Close()
	assert.False(t, slices.ContainsFunc(started, alive))
}
