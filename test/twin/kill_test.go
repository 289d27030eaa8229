package twin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// kill is an apply or a destroy that tfsafe's twin does not live through.
type kill struct {
	destroy bool
	reach   reach
	// nth counts through the plan's steps to find the one that the kill comes before or after.
	nth   int
	after bool
	// lingers lets the steps that do not wait for that one finish first. Otherwise the kill finds them anywhere.
	lingers bool
	// cutsOff keeps the killed call from the backend and the stash, which leaves the recovery to the next.
	cutsOff bool
}

// reach is what a kill takes.
type reach string

const (
	onlyTerraform reach = "Terraform"
	// everything is Terraform, the gateways, the providers and the provisioners.
	everything reach = "everything"
	// machine also takes Dir, and the receipt that the call would have returned.
	machine reach = "the machine"
)

// witness is what was seen of a killed run, and of the recovery.
type witness struct {
	mu sync.Mutex
	// moment has no step if the plan has none.
	moment testcloud.Moment
	struck bool
	// terraformSaved is set if Terraform may have saved a state on its way.
	terraformSaved bool
	// underWay counts the planned steps that Terraform has reported as begun, and not as done.
	underWay  map[testcloud.Step]int
	recovered []string
	// failure is the error of the call that was to recover.
	failure error
}

func (w *witness) see(_ context.Context, event tfsafe.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step := plannedStep(event.Resource.Action, event.Resource.Address)
	switch {
	case event.Kind == tfsafe.EventRecovered:
		w.recovered = append(w.recovered, event.Resource.Address)
	case event.Kind == tfsafe.EventResource && event.Resource.Stage == exec.Started:
		w.underWay[step]++
	case event.Kind == tfsafe.EventResource && event.Resource.Stage == exec.Done:
		w.underWay[step]--
	}
}

func (w *witness) wasUnderWay(step testcloud.Step) bool { return w.underWay[step.Planned()] > 0 }

var addressPart = regexp.MustCompile(`\.(b\d+)(?:_\d+)?(?:\["?k?(\d+)"?])?`)

// nameAt returns the group and the key of the objects at an address, as "b3i1b5_0".
func nameAt(address string) string {
	var name strings.Builder
	parts := addressPart.FindAllStringSubmatch(address, -1)
	for i, part := range parts {
		separator := "i"
		if i == len(parts)-1 {
			separator = "_"
		}
		name.WriteString(part[1] + separator + cmp.Or(part[2], "0"))
	}
	return name.String()
}

func plannedStep(action exec.Action, address string) testcloud.Step {
	return testcloud.Step(fmt.Sprint(action, " ", nameAt(address)))
}

// momentIn finds the moment by the steps' names, since they come in another order each time.
func (k kill) momentIn(plan *tfsafe.Plan) testcloud.Moment {
	var steps []testcloud.Step
	for _, change := range plan.Changes {
		if strings.Contains(change.Address, "twin_lookup") {
			continue
		}
		switch change.Action {
		case exec.Create, exec.Update, exec.Delete:
			steps = append(steps, plannedStep(change.Action, change.Address))
		case exec.Replace:
			steps = append(steps, plannedStep(exec.Create, change.Address), plannedStep(exec.Delete, change.Address))
		}
	}
	if len(steps) == 0 {
		return testcloud.Moment{}
	}
	slices.Sort(steps)
	return testcloud.Moment{Step: steps[k.nth%len(steps)], After: k.after}
}

// runKilled returns once the recovery is over.
func (s *safe) runKilled(t *testing.T, r request, k kill) *witness {
	seen := &witness{underWay: map[testcloud.Step]int{}}
	s.write(t, r.files)
	s.shortenSockets(t)
	s.onEvent = seen.see
	s.approve = func(plan *tfsafe.Plan) {
		seen.moment = k.momentIn(plan)
		assert.NoError(t, s.cloud.HaltAt(seen.moment))
	}
	receipt := s.receipt
	stateBefore := s.storedState(t)
	engine := s.engine(t, r)

	running, ended := context.WithCancel(t.Context())
	var killer sync.WaitGroup
	killer.Go(func() {
		if s.awaitHalt(running, k) {
			seen.struck = true
			// A local state is written all the time, and a remote one on a machine that is slow enough.
			seen.terraformSaved = s.server == nil || !bytes.Equal(stateBefore, s.storedState(t))
			s.strike(t, k)
		}
		assert.NoError(t, s.cloud.Resume())
	})
	_, seen.failure = s.apply(t, engine, r)
	ended()
	killer.Wait()
	s.approve = nil

	if seen.struck && k.cutsOff {
		s.reconnect()
		if k.reach == machine {
			s.moveToNewDir(t, false)
			s.receipt = receipt
		}
		_, seen.failure = s.call(t, s.engine(t, r).Observe, r)
	}
	s.onEvent = nil
	return seen
}

// shortenSockets gives plugins a directory for the sockets that a kill leaves. The test's own has too long a path for them.
func (s *safe) shortenSockets(t *testing.T) {
	sockets, err := os.MkdirTemp("", "sockets")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	s.env["TMPDIR"] = sockets
}

// awaitHalt returns false if the run ends first. Any moment is a fair one for a kill, so the time decides nothing but variety.
func (s *safe) awaitHalt(running context.Context, k kill) bool {
	for !s.cloud.HasHalted() {
		if running.Err() != nil {
			return false
		}
		time.Sleep(testcloud.Tick)
	}
	if k.lingers {
		time.Sleep(time.Second / 2)
	}
	return true
}

func (s *safe) strike(t *testing.T, k kill) {
	terraform, others := s.processes()
	assert.NotEmpty(t, terraform, "a provider has halted in an apply")
	if k.cutsOff && s.stash != nil {
		s.stash.mu.Lock()
		defer s.stash.mu.Unlock()
		s.stash.isCut = true
	}
	if k.cutsOff && s.server != nil {
		s.server.SetFault(stateserver.Down)
	}
	// Terraform goes first, or it would see its providers die and save the state.
	victims := terraform
	if k.reach != onlyTerraform {
		victims = append(victims, others...)
	}
	for _, process := range victims {
		_ = process.Kill() // It may have ended by itself.
	}
	for _, process := range slices.Concat(terraform, others) {
		_ = process.Release()
	}
}

func (s *safe) reconnect() {
	if s.stash != nil {
		s.stash = &remoteStash{stash: s.stash.stash}
	}
	if s.server != nil {
		s.server.SetFault(stateserver.Healthy)
	}
}

// processes returns the one that applies, and the others that this twin has started. Only they know its cloud.
func (s *safe) processes() (terraform, others []*os.Process) {
	dirs, _ := filepath.Glob("/proc/[0-9]*") // The pattern is valid.
	for _, dir := range dirs {
		environment, _ := os.ReadFile(dir + "/environ") // One that cannot be read is not the twin's.
		if !bytes.Contains(environment, []byte(testcloud.DirVariable+"="+string(s.cloud)+"\x00")) {
			continue
		}
		id, _ := strconv.Atoi(filepath.Base(dir))
		process, _ := os.FindProcess(id) // This never fails on Linux.
		arguments, _ := os.ReadFile(dir + "/cmdline")
		if bytes.Contains(arguments, []byte("\x00apply\x00")) {
			terraform = append(terraform, process)
		} else {
			others = append(others, process)
		}
	}
	return terraform, others
}
