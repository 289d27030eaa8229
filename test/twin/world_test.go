package twin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// world is the two twins, and what both are asked for.
type world struct {
	t     *testing.T
	setup setup
	can   abilities
	// plain is nil in a history of quick checks, and quick in any other.
	plain *plain
	safe  *safe
	quick *quick

	module module
	binary binary
	// variables counts each one's changes.
	variables map[string]int
	// mirrors has one for each version of the provider, of which the first are released.
	mirrors  []string
	released int
	// held is the version in use, or 0 for none. An upgrade is asked for until an apply has succeeded.
	held      int
	upgrading bool
	// made has the objects that were made for an import.
	made map[string]bool

	// last is plain Terraform's latest outcome, and difference how tfsafe's differs from it.
	last       outcome
	difference string
	// kill says what the latest kill has met, or is empty if none has struck.
	kill string
	// mayLag is set from a kill until a run has succeeded. See [compareObjects].
	mayLag bool
	// parted ends the history, after a difference that is deliberate.
	parted bool
}

// request is one run, as both twins get it.
type request struct {
	run
	binary    testenv.Binary
	files     map[string]string
	variables map[string]string
	targets   []string
	// mirrors are those of the released versions, and held is that of the one that should be used.
	mirrors []string
	held    string
	upgrade bool
}

// play returns the first difference between the twins, or "". It tells seen of each step.
func play(t *testing.T, h history, mirrors []string, seen func(step, *world)) string {
	w := &world{
		t: t, setup: h.setup, can: h.abilities(), safe: newSafe(t, h.setup),
		module: slices.Clone(h.module), binary: h.setup.binary, variables: map[string]int{},
		mirrors: mirrors, released: 1, made: map[string]bool{},
	}
	if h.setup.quick {
		w.quick = newQuick(t, &w.safe.site, h.setup.readers)
	} else {
		w.plain = newPlain(t, h.setup)
	}
	defer w.safe.emptyPool()
	for i, s := range h.steps {
		s.take(w)
		if w.quick != nil {
			w.check()
		}
		seen(s, w)
		if w.difference != "" {
			return fmt.Sprintf("after step %d, %s, %s", i+1, describe(s), w.difference)
		}
		if w.parted {
			break
		}
	}
	return ""
}

// prepare brings the clouds and plain Terraform's directory to the start of a run.
func (w *world) prepare(r run) request {
	if w.upgrading || w.held == 0 {
		w.held = w.released
	}
	w.makeImports()
	for _, cloud := range w.clouds() {
		require.NoError(w.t, cloud.Reset())
		require.NoError(w.t, cloud.Fail(r.failure, block{id: r.failing}.group()))
	}
	req := w.request(r)
	if w.quick != nil {
		w.quick.fillIn(req.files)
		return req
	}
	w.plain.write(w.t, req.files)
	w.plain.init(w.t, req)
	if w.setup.lockFile {
		req.files[lockFile] = w.plain.lockFile(w.t)
		req.upgrade = false
	}
	return req
}

func (w *world) run(r run) {
	req := w.prepare(r)
	if w.quick != nil {
		w.last = w.safe.run(w.t, req)
		w.upgrading = w.upgrading && (r.destroy || !w.last.succeeded())
		return
	}
	before := w.last.state
	w.last = w.plain.run(w.t, req)
	safe := w.safe.run(w.t, req)
	order := order{w.module, before.entries(), w.last.state.entries()}
	if refusesEmptyTarget(req, safe, slices.Concat(order.before, order.after)) {
		w.parted = true
		return
	}
	w.mayLag = w.mayLag && !w.last.succeeded()
	if w.mayLag {
		w.difference = compareObjects(order, w.last, safe)
	} else {
		w.difference = compare(order, w.last, safe)
	}
	if w.last.succeeded() && !r.destroy {
		w.upgrading = false
	}
}

func (w *world) request(r run) request {
	req := request{
		run: r, binary: testenv.Find(w.t, w.binary.product, w.binary.version), files: render(w.module, w.setup, w.can),
		variables: map[string]string{}, mirrors: w.mirrors[:w.released], held: w.mirrors[w.held-1], upgrade: w.upgrading,
	}
	for _, name := range []string{"word", "secret", "fleeting"} {
		req.variables[name] = fmt.Sprint(name, "-", w.variables[name])
	}
	if !w.can.ephemeral {
		delete(req.variables, "fleeting")
	}
	// tfsafe refuses a target that matches nothing, so one that is gone is left out.
	target, _, exists := w.module.first(r.target)
	if exists && r.whole && strings.HasSuffix(target, "]") {
		target = target[:strings.LastIndex(target, "[")]
	}
	if exists {
		req.targets = []string{target}
	}
	return req
}

func (w *world) clouds() []testcloud.Cloud {
	if w.plain == nil {
		return []testcloud.Cloud{w.safe.cloud}
	}
	return []testcloud.Cloud{w.plain.cloud, w.safe.cloud}
}

// byHand changes both clouds behind the twins' backs.
func (w *world) byHand(change func(testcloud.Cloud)) {
	for _, cloud := range w.clouds() {
		change(cloud)
	}
	if w.setup.caches {
		// docs/performance.md: "a provider that caches what it has read can miss drift for as long as it is kept".
		w.safe.emptyPool()
	}
}

// makeImports makes the object of each new import block.
func (w *world) makeImports() {
	for _, b := range w.module {
		_, group, exists := w.module.first(b.id)
		if exists && b.has(imported) && !w.made[group] {
			w.made[group] = true
			w.byHand(func(cloud testcloud.Cloud) {
				require.NoError(w.t, cloud.Put(testcloud.Object{Birth: handMade(group), ID: handMade(group), Value: "made by hand", Generation: "0"}))
			})
		}
	}
}
