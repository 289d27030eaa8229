package twin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// control has plain Terraform take just the steps of a killed run. Its cloud refuses all others,
// so it ends by itself and saves its state, which is what the recovery should have come to.
type control struct {
	*world
	kill kill
	seen *witness
	// killed is what tfsafe's twin has after the recovery, and named the addresses of its unknown outcomes.
	killed outcome
	named  []string
	steps  map[testcloud.Step]testcloud.Fate
}

func (k kill) take(w *world) {
	req := w.prepare(run{destroy: k.destroy})
	before, err := w.safe.cloud.List("*")
	require.NoError(w.t, err)
	c := control{world: w, kill: k, seen: w.safe.runKilled(w.t, req, k)}
	incident, isIncident := errors.AsType[*tfsafe.IncidentError](c.seen.failure)
	switch {
	case !c.seen.struck:
		entries := w.last.state.entries()
		w.last = w.plain.run(w.t, req)
		safe := w.safe.outcome(w.t, c.seen.failure)
		safe.outputs = safe.state.outputValues()
		w.difference = compare(order{w.module, entries, w.last.state.entries()}, w.last, safe)
		return
	case isIncident && errors.Is(incident, tfsafe.ErrOutcomeUnknown):
		c.named = incident.Addresses
		w.safe.accept = []string{incident.Token}
	case c.seen.failure != nil && !errors.Is(c.seen.failure, tfsafe.ErrFailed):
		w.difference = fmt.Sprintf("the recovery from a kill at %+v has failed: %v", c.seen.moment, c.seen.failure)
		return
	}
	c.killed = w.safe.outcome(w.t, c.seen.failure)
	c.findSteps(before)
	w.kill = fmt.Sprintf("killed at %+v, with the steps %v, recovered %q, named %q", c.seen.moment, c.steps, c.seen.recovered, c.named)
	w.mayLag = true
	c.follow(req)
	c.deleteNamed(before)
	difference := c.compare() + c.checkNames()
	if difference != "" {
		w.difference = fmt.Sprintf("%s%s\ntfsafe error: %s", difference, w.kill, cmp.Or(c.killed.failure, "none"))
	}
}

// findSteps reads the provider's steps from the cloud, since a kill can come between an effect and its line in the log.
func (c *control) findSteps(before map[string]testcloud.Object) {
	c.steps = map[testcloud.Step]testcloud.Fate{}
	entries := c.killed.state.entries()
	for id, old := range before {
		if c.killed.cloud[id].Birth != old.Birth {
			c.addStep(testcloud.Delete(old.Birth), !slices.ContainsFunc(entries, func(e entry) bool { return e.birth() == old.Birth }))
		}
	}
	for id, o := range c.killed.cloud {
		isSaved := slices.ContainsFunc(entries, func(e entry) bool { return e.stamp() == fmt.Sprint(o.Birth, "@", o.Revision) })
		if before[id].Birth != o.Birth {
			c.addStep(testcloud.Create(testcloud.Name(id)), isSaved)
		} else if before[id].Revision != o.Revision {
			c.addStep(testcloud.Update(o.Birth), isSaved)
		}
	}
	for _, line := range c.killed.log {
		if isOfProvisioner(line) {
			c.steps[testcloud.Step(line)] = testcloud.Answered
		}
	}
}

func isOfProvisioner(step string) bool {
	return strings.HasPrefix(step, "provision ") || strings.HasPrefix(step, "deprovision ")
}

// addStep takes a step for answered, unless its provider may have died with it in hand. Nobody but tfsafe can tell then.
func (c *control) addStep(step testcloud.Step, isSaved bool) {
	c.steps[step] = testcloud.Answered
	if c.mayBeUnanswered(step) && !isSaved {
		c.steps[step] = testcloud.Unanswered
	}
}

func (c *control) mayBeUnanswered(step testcloud.Step) bool {
	return c.kill.reach != onlyTerraform && c.seen.wasUnderWay(step)
}

// follow runs plain Terraform, and then gives its state what an error cannot, and only a kill can.
func (c *control) follow(req request) {
	stateBefore := c.plain.storedState(c.t)
	isUnchanged := differ("", c.last.state.facts(), c.killed.state.facts()) == ""
	require.NoError(c.t, c.plain.cloud.Restrict(c.steps))
	c.last = c.plain.run(c.t, req)
	require.NoError(c.t, c.plain.cloud.SkipBirthsOf(c.safe.cloud))
	if isUnchanged && !c.hasAnswers() {
		// It is only the error that has had plain Terraform save the plan's moves and imports. A kill before the first answer saves nothing.
		require.NoError(c.t, os.WriteFile(c.plain.state, stateBefore, 0o600))
	} else {
		c.plain.amend(c.t, c.asAfterAKill)
	}
	c.last.state = parseState(c.t, c.plain.storedState(c.t))
}

func (c *control) hasAnswers() bool {
	for step, fate := range c.steps {
		if fate == testcloud.Answered && !isOfProvisioner(string(step)) {
			return true
		}
	}
	return false
}

func (c *control) asAfterAKill(entries []entry) []entry {
	killed := c.killed.state.entries()
	for _, e := range entries {
		i := slices.IndexFunc(killed, func(other entry) bool { return other.address == e.address && other.birth() == e.birth() })
		if i >= 0 && killed[i].isTainted() && c.mayBeUnprovisioned(e) {
			e.fields["status"] = "tainted"
		}
		if i >= 0 && killed[i].isDeposed() && c.mayHaveDeposed(e) {
			e.fields["deposed"] = killed[i].fields["deposed"]
		}
	}
	// Nothing is promised of an address that is named, so both twins go on from what tfsafe has there.
	entries = slices.DeleteFunc(entries, c.isNamed)
	return append(entries, slices.DeleteFunc(killed, func(e entry) bool { return !c.isNamed(e) })...)
}

func (c *control) isNamed(e entry) bool { return slices.Contains(c.named, e.address) }

// mayBeUnprovisioned reports whether a provisioner has run, and no report of its end has survived. Plain Terraform always hears
// of that end. docs/recovery.md: an object is tainted "if it has provisioners that are not known to have finished".
func (c *control) mayBeUnprovisioned(e entry) bool {
	hasRun := c.steps[testcloud.Step("provision "+e.id())] != ""
	return hasRun && (c.kill.reach == machine || c.seen.wasUnderWay(testcloud.Create(testcloud.Name(e.id()))))
}

// mayHaveDeposed reports whether the killed Terraform may itself have saved an object as deposed, for a create that
// then came to nothing. The control's error makes plain Terraform take that back.
func (c *control) mayHaveDeposed(e entry) bool {
	isAnswered := c.steps[testcloud.Create(testcloud.Name(e.id()))] == testcloud.Answered
	return c.seen.terraformSaved && !isAnswered
}

// deleteNamed is the person, who deletes what was made at each named address before accepting.
func (c *control) deleteNamed(before map[string]testcloud.Object) {
	for id, o := range c.killed.cloud {
		if before[id].Birth != o.Birth && c.isCreateNamed(testcloud.Create(testcloud.Name(id))) {
			c.byHand(func(cloud testcloud.Cloud) { require.NoError(c.t, cloud.Delete(id)) })
		}
	}
}

func (c *control) isCreateNamed(step testcloud.Step) bool {
	return slices.ContainsFunc(c.named, func(address string) bool { return plannedStep("create", address) == step })
}

// compare leaves out the fields of the objects that the run has not written. The control has had Terraform visit
// their blocks and renew those fields, while the killed one may not have got there. The next run that succeeds shows them.
func (c *control) compare() string {
	plainCloud, err := c.plain.cloud.List("*")
	require.NoError(c.t, err)
	safeCloud, err := c.safe.cloud.List("*")
	require.NoError(c.t, err)
	return cmp.Or(
		differ("the cloud, so the control has not followed", linesOf(plainCloud), linesOf(safeCloud)),
		differ("the state's objects", c.last.state.objects(), c.killed.state.objects()),
		differ("the objects that were written", c.written(c.last.state), c.written(c.killed.state)),
	)
}

// written returns the facts of the objects whose create or update was answered.
func (c *control) written(s state) (lines []string) {
	for _, e := range s.entries() {
		isCreated := c.steps[testcloud.Create(testcloud.Name(e.id()))] == testcloud.Answered && !e.isDeposed()
		isUpdated := c.steps[testcloud.Update(e.birth())] == testcloud.Answered
		if e.id() != "" && (isCreated || isUpdated) {
			// docs/recovery.md: "a recovered object can lack such marks until the next Deploy", after which they are compared.
			isMarks := func(line string) bool { return strings.Contains(line, ": sensitive_attributes = ") }
			lines = append(lines, slices.DeleteFunc(e.facts(), isMarks)...)
		}
	}
	return lines
}

// checkNames returns a complaint if a person is asked for nothing, or is not told of something.
func (c *control) checkNames() string {
	for _, address := range c.named {
		step := plannedStep("create", address)
		if !c.mayBeUnanswered(step) && (!c.isGreeted(address) || c.steps[step] == "") {
			return address + " is named, although its create was not in flight and no action was to follow it\n"
		}
	}
	for _, step := range slices.Sorted(maps.Keys(c.steps)) {
		if c.steps[step] == testcloud.Unanswered && strings.HasPrefix(string(step), "create ") && !c.isCreateNamed(step) {
			return fmt.Sprintf("%q has made an object that is neither in the state nor named\n", step)
		}
	}
	// The control refuses no action, since one that fails leaves no trace in the state.
	for _, e := range c.killed.state.entries() {
		isNew := c.steps[plannedStep("create", e.address)] != "" && !e.isDeposed() && !e.isTainted()
		hasGreeting := slices.ContainsFunc(c.killed.log, func(line string) bool { return strings.HasPrefix(line, "announce greeting "+nameAt(e.address)+" ") })
		if isNew && slices.Contains(c.seen.recovered, e.address) && c.isGreeted(e.address) && !hasGreeting {
			return e.address + " is recovered, and its after_create action will never run\n"
		}
	}
	return ""
}

func (c *control) isGreeted(address string) bool {
	b, _ := c.module.find(blockOf(nameAt(address)))
	return b.has(greeted) && c.can.actions
}
