package bench_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

var (
	soakDeployments = flag.Int("deployments", 200, "how many deployments the soak checks")
	soakRounds      = flag.Int("rounds", 2, "how many times the soak goes through them")
	soakSeed        = flag.Uint64("seed", 1, "the seed of the soak's order and drift")
)

const (
	// driftEvery is the number of checks for each that follows drift.
	driftEvery = 25
	// sideBySide is how many calls run at a time. Memory is measured between them, when every provider waits.
	sideBySide = 2
	// An aws provider takes about ownMemory, and all of them sharedMemory more.
	ownMemory    = 150 << 20
	sharedMemory = 200 << 20
)

// The objects have tags from the start, so that a first refresh finds nothing to store.
const soakModule = `
variable "name" {}
resource "aws_iam_role" "this" {
  name        = var.name
  description = "as deployed"
  tags        = { owner = "soak" }
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
resource "aws_sns_topic" "this" {
  name         = var.name
  display_name = "as deployed"
  tags         = { owner = "soak" }
}
`

// drift is a call of the cloud's API, and the change that undoes it.
type drift struct{ service, query, repair string }

var drifts = []drift{
	{"iam", "Action=TagRole&RoleName=NAME&Tags.member.1.Key=owner&Tags.member.1.Value=other", "update aws_iam_role.this"},
	{"sns", "Action=DeleteTopic&TopicArn=TOPIC", "create aws_sns_topic.this"},
	{"iam", "Action=UpdateRole&RoleName=NAME&Description=other", "update aws_iam_role.this"},
	{"sns", "Action=TagResource&ResourceArn=TOPIC&Tags.member.1.Key=added&Tags.member.1.Value=other", "update aws_sns_topic.this"},
	{"iam", "Action=DeleteRole&RoleName=NAME", "create aws_iam_role.this"},
	{"sns", "Action=SetTopicAttributes&TopicArn=TOPIC&AttributeName=DisplayName&AttributeValue=other", "update aws_sns_topic.this"},
	{"iam", "Action=UntagRole&RoleName=NAME&TagKeys.member.1=owner", "update aws_iam_role.this"},
}

type soak struct {
	t      *testing.T
	engine *tfsafe.Engine
	moto   *testservers.AWS
	base   job
	random *rand.Rand
	// bound is the pool's memory.
	bound int64
	// drifted has the drift of each deployment since its last check.
	drifted map[string]drift

	injected, checked, mostWaiting int
	mostMemory                     int64
}

// TestSoak checks each deployment once it is deployed, and twice in each later round. The first of those two
// mostly has to start a provider, and the other checks have one from the pool. Any can follow drift.
func TestSoak(t *testing.T) {
	testenv.Long(t)
	s := &soak{
		t: t, random: rand.New(rand.NewPCG(*soakSeed, 0)), drifted: map[string]drift{},
		bound: sharedMemory + ownMemory*int64(min(*soakDeployments/2, 8)),
	}
	config := et.Config(t, testenv.Terraform(t))
	config.Install.ProviderMirrors = []string{testenv.LargeMirror(t)}
	config.Pool = tfsafe.NewPool(tfsafe.PoolConfig{Memory: s.bound})
	defer config.Pool.Close()
	var err error
	s.engine, err = tfsafe.New(config)
	require.NoError(t, err)
	s.moto = testservers.StartAWS(t)
	s.base = job{Dir: config.Dir, Source: testenv.Dir(t, map[string]string{"main.tf": soakModule}), Env: awsEnv(s.moto, s.moto.Endpoint)}

	var names []string
	for i := range *soakDeployments {
		names = append(names, fmt.Sprint("soak-", i))
	}
	s.round(names, s.deployAll)
	for range *soakRounds - 1 {
		for _, name := range s.choose(names) {
			s.inject(name)
		}
		s.round(names, s.checkAll)
	}

	t.Logf("at most %d providers waited, in %d of the pool's %d MiB", s.mostWaiting, s.mostMemory>>20, s.bound>>20)
	assert.GreaterOrEqual(t, s.mostWaiting, sideBySide, "the pool was not used")
	assert.Less(t, s.mostWaiting, len(names), "the pool never had to make room")
	config.Pool.Close()
	assert.Empty(t, s.waiting())
}

// round checks each deployment after a first step, which leaves its provider in the pool.
func (s *soak) round(names []string, firstStep func([]string)) {
	whilePooled := s.choose(names)
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for some := range slices.Chunk(names, sideBySide) {
		firstStep(some)
		for _, name := range some {
			if slices.Contains(whilePooled, name) {
				s.inject(name)
			}
		}
		s.checkAll(some)
	}
	s.t.Logf("%d checks so far: %d have found the drift before them, and the others were quick", s.checked, s.injected)
}

// choose returns the deployments that are to drift, and at least two.
func (s *soak) choose(names []string) (chosen []string) {
	for _, i := range s.random.Perm(len(names))[:max(len(names)/driftEvery, 2)] {
		chosen = append(chosen, names[i])
	}
	return chosen
}

// inject takes the kinds of drift in turn.
func (s *soak) inject(name string) {
	d := drifts[s.injected%len(drifts)]
	form, err := url.ParseQuery(strings.NewReplacer("NAME", name, "TOPIC", "arn:aws:sns:us-east-1:123456789012:"+name).Replace(d.query))
	require.NoError(s.t, err)
	s.moto.Do(s.t, d.service, form)
	s.drifted[name] = d
	s.injected++
}

func (s *soak) deployAll(names []string) {
	s.each(names, func(name string) error {
		return s.deploy(name, "create aws_iam_role.this", "create aws_sns_topic.this")
	})
}

func (s *soak) checkAll(names []string) {
	s.each(names, s.check)
	for _, name := range names {
		delete(s.drifted, name)
	}
	s.checked += len(names)
}

// check must be quick and clean, or else find the drift, which it then repairs.
func (s *soak) check(name string) error {
	d, hasDrifted := s.drifted[name]
	if !hasDrifted {
		return s.expect(s.engine.Observe, name, tfsafe.CheckQuick)
	}
	if err := s.expect(s.engine.Observe, name, tfsafe.CheckFull, d.repair); err != nil {
		return fmt.Errorf("after %s: %w", d.query, err)
	}
	return s.deploy(name, d.repair)
}

// deploy ends with the full check that later ones repeat.
func (s *soak) deploy(name string, changes ...string) error {
	if err := s.expect(s.engine.Deploy, name, tfsafe.CheckFull, changes...); err != nil {
		return fmt.Errorf("deploying: %w", err)
	}
	return s.expect(s.engine.Observe, name, tfsafe.CheckFull)
}

func (s *soak) expect(do verb, name string, kind tfsafe.CheckKind, changes ...string) error {
	j := s.base
	j.Name = name
	result, err := do(s.t.Context(), j.deployment(maxAge))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	found := et.Actions(result.Plan.Changes)
	if result.Check != kind || !slices.Equal(found, changes) {
		return fmt.Errorf("%s: a %s check found %q, where a %s check should find %q", name, result.Check, found, kind, changes)
	}
	if len(changes) == 0 && len(result.Plan.Drift) > 0 {
		return fmt.Errorf("%s: a %s check found the drift %q, and there is none", name, result.Check, et.Actions(result.Plan.Drift))
	}
	return nil
}

// each runs calls side by side, and then holds the pool to its bound.
func (s *soak) each(names []string, call func(name string) error) {
	var calls errgroup.Group
	for _, name := range names {
		calls.Go(func() error { return call(name) })
	}
	require.NoError(s.t, calls.Wait())

	waiting := s.waiting()
	var own, shared int64
	for _, pid := range waiting {
		own += statusBytes(pid, "RssAnon") + statusBytes(pid, "RssShmem")
		shared = max(shared, statusBytes(pid, "RssFile")) // They all have one executable.
	}
	require.LessOrEqual(s.t, own+shared, s.bound, "the memory of the %d providers that wait", len(waiting))
	s.mostWaiting = max(s.mostWaiting, len(waiting))
	s.mostMemory = max(s.mostMemory, own+shared)
}

// waiting returns all processes that work below Dir, whether or not the pool knows them.
func (s *soak) waiting() (pids []string) {
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	require.NoError(s.t, err)
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, s.base.Dir+"/") {
			pids = append(pids, filepath.Base(filepath.Dir(link)))
		}
	}
	return pids
}
