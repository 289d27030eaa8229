package twin

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// quick is what a history of quick checks has in place of plain Terraform's twin.
type quick struct {
	t *testing.T
	// source is the module's directory, and outside one that has nothing to do with it.
	source, outside string
	// editions counts the changes of each reader's file.
	editions map[reader]int
	// deadline is zero until the first check. From then on, a reader of the clock has another value.
	deadline time.Time
	outlived bool

	// These tell of the latest check.
	verdict verdict
	found   string
	notices []string
}

type verdict string

const (
	wasQuick verdict = "was quick"
	fellBack verdict = "fell back on a difference"
	wasFull  verdict = "had nothing to replay"
)

// newQuick moves the module one level down, so that there is room beside it.
func newQuick(t *testing.T, s *site, readers []reader) *quick {
	s.source = filepath.Join(s.source, "module")
	q := &quick{t: t, source: s.source, outside: t.TempDir(), editions: map[reader]int{}}
	for _, r := range readers {
		q.save(r)
	}
	return q
}

func (q *quick) fillIn(files map[string]string) {
	for name, text := range files {
		files[name] = strings.ReplaceAll(text, outsideDir, q.outside)
	}
}

// setDeadline leaves time for a check or two. The clock of a plan has whole seconds.
func (q *quick) setDeadline() {
	last := time.Now().Add(3 * time.Second).Truncate(time.Second)
	q.deadline = last.Add(time.Second)
	testenv.WriteFiles(q.t, q.outside, map[string]string{"deadline": last.UTC().Format(time.RFC3339)})
}

// check has Observe look with MaxAge, and then without it and with no gateway.
func (w *world) check() {
	q := w.quick
	if q.deadline.IsZero() {
		q.setDeadline()
	}
	req := w.prepare(run{})
	w.safe.write(w.t, req.files)
	before := w.safe.outcome(w.t, nil)
	state := w.safe.storedState(w.t)
	began := time.Now()

	quickly, quickErr := w.lookQuickly(req)
	after := w.safe.outcome(w.t, nil)
	switch {
	case after.log != nil || unmatched("", linesOf(before.cloud), "", linesOf(after.cloud)) != "":
		w.difference = fmt.Sprintf("the check has written to the cloud: %q", after.log)
	case !bytes.Equal(state, w.safe.storedState(w.t)):
		w.difference = "the check has changed the state"
	case q.outlived && q.verdict != wasFull:
		w.difference = "the check has replayed a plan that is older than MaxAge"
	}
	q.outlived = false
	if w.difference != "" {
		return
	}

	fully, fullErr := w.lookFully(req)
	readsClock := slices.ContainsFunc(w.setup.readers, func(r reader) bool { return r.source == clock })
	if readsClock && began.Before(q.deadline) && !time.Now().Before(q.deadline) {
		w.check() // The two may have been on either side of the deadline.
		return
	}
	lines := unmatched("the check:", factsOf(quickly, quickErr), "the plan: ", factsOf(fully, fullErr))
	if lines != "" {
		w.difference = fmt.Sprintf("a check that %s differs from a full plan:\n%sits error: %v\nthe plan's error: %v", q.verdict, lines, quickErr, fullErr)
	}
}

func (w *world) lookQuickly(req request) (tfsafe.Result, error) {
	q := w.quick
	q.notices = nil
	w.safe.onEvent = func(_ context.Context, event tfsafe.Event) {
		if event.Kind == tfsafe.EventNotice {
			q.notices = append(q.notices, event.Message)
		}
	}
	engine := w.safe.engine(w.t, req)
	w.safe.onEvent = nil
	result, err := w.safe.call(w.t, func(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		d.MaxAge = time.Hour
		if q.outlived {
			d.MaxAge = time.Millisecond
		}
		return engine.Observe(ctx, d)
	}, req)

	switch {
	case result.Check == tfsafe.CheckQuick:
		q.verdict = wasQuick
	case slices.ContainsFunc(q.notices, func(notice string) bool { return strings.HasPrefix(notice, "making a full plan") }):
		q.verdict = fellBack
	default:
		q.verdict = wasFull
	}
	switch {
	case err != nil:
		q.found = "an error"
	case result.Plan.HasChanges():
		q.found = "changes"
	default:
		q.found = fmt.Sprintf("no change, with %d drifted and %d warnings", len(result.Plan.Drift), len(result.Warnings))
	}
	return result, err
}

func (w *world) lookFully(req request) (tfsafe.Result, error) {
	direct := *w.safe
	direct.setup.gateway = tfsafe.Never
	result, err := w.safe.call(w.t, direct.engine(w.t, req).Observe, req)
	if err == nil {
		require.Equal(w.t, tfsafe.CheckFull, result.Check)
	}
	return result, err
}

// factsOf lists all that a caller can learn from a look. Of a failed plan that is only the reason, since
// the order of Terraform's work decides how far it has come.
func factsOf(r tfsafe.Result, err error) []string {
	if err != nil {
		return []string{"error: " + tfsafe.Reason(err)}
	}
	facts := slices.Concat(
		listOf("change", r.Plan.Changes), listOf("drift", r.Plan.Drift), listOf("change of an output", r.Plan.Outputs),
		listOf("change of a version", r.Plan.VersionChanges), listOf("warning", r.Warnings),
	)
	for _, resource := range r.Resources {
		facts = append(facts, fmt.Sprintf("resource: %s %s %t %s", resource.Address, resource.Provider, resource.Tainted, resource.Attributes.Store()))
	}
	return append(facts,
		fmt.Sprintf("outputs: %s", r.Outputs.Store()),
		fmt.Sprintf("versions: %v in the state, %v in the plan", r.Versions, r.Plan.Versions),
		fmt.Sprintf("exists: %t, deletes everything: %t", r.Exists, r.Plan.DeletesEverything),
	)
}

func listOf[T any](what string, values []T) (lines []string) {
	for _, value := range values {
		lines = append(lines, what+": "+asJSON(value))
	}
	return lines
}
