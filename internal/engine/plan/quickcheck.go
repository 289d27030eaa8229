package plan

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// maxFalseAlarms is how many replays in a row may differ from a plan that is still clean. Some reply
// then changes every time, as a token does, and each check would cost a replay and a plan.
const maxFalseAlarms = 2

// QuickCheck does without Terraform for a plan that would find nothing to do. Terraform's plan depends
// only on the basis, the files that it reads and the providers' replies. So if all those are as they
// were in a clean plan, a new one is clean too.
type QuickCheck struct {
	planner *Planner
	file    transcriptFile
	told    toldFile

	// next is what Keep stores, as far as it is known before the plan. It is nil unless that is to be transcribed.
	next *cleanPlan
	key  transcriptKey
	// earlierWarnings counts those that the call has given before the plan.
	earlierWarnings int
}

// NewQuickCheck returns one whose full plans the planner makes.
func NewQuickCheck(p *Planner) *QuickCheck {
	return &QuickCheck{
		planner: p,
		file:    transcriptFile(p.run.Dir.Path(secretfile.Transcript)),
		told:    toldFile(p.run.Dir.Path(secretfile.NoQuickCheck)),
	}
}

// Try returns what a full plan would, or nil if it takes one to tell. It then has the planner
// transcribe that plan, if the module qualifies. pinned are the providers' versions to keep to.
func (q *QuickCheck) Try(ctx context.Context, state guard.State, pinned map[string]string) (_ *Saved, err error) {
	p := q.planner
	q.next = nil
	p.request.Transcribe = false
	if err := p.request.CanTranscribe(); err != nil {
		q.disqualify(ctx, err)
		return nil, nil
	}
	if q.key, err = q.keyFor(state, pinned); err != nil {
		return nil, err
	}
	last, err := q.file.open(q.key)
	if errors.Is(err, errOtherKey) && q.Forget() == nil {
		p.run.Report.Notify(ctx, "making a full plan, since the module, an input such as the environment, or the state has changed")
	}
	if err != nil || !isYounger(last.Began, p.run.Inputs.Given.MaxAge, time.Now()) {
		q.prepare(ctx, 0)
		return nil, nil
	}
	if last.FalseAlarms >= maxFalseAlarms {
		return nil, nil
	}

	saved, err := q.replay(ctx, state, pinned, last)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		p.run.Report.Notify(ctx, "making a full plan, since %v", err)
		q.prepare(ctx, last.FalseAlarms+1)
		return nil, nil
	}
	q.told.forget()
	if last.FalseAlarms > 0 {
		last.FalseAlarms = 0
		q.store(ctx, last)
	}
	return saved, nil
}

// keyFor adds to the basis what a Deploy within MaxAge can overlook: where the providers run, and how many calls they get at once.
func (q *QuickCheck) keyFor(state guard.State, pinned map[string]string) (transcriptKey, error) {
	run := q.planner.run
	basis, err := q.planner.Basis(state, pinned)
	return sha256.Sum256(fmt.Appendf(nil, "%x %q %d", basis, run.Root(), run.Inputs.Given.Parallelism)), err
}

func (q *QuickCheck) replay(ctx context.Context, state guard.State, pinned map[string]string, last cleanPlan) (*Saved, error) {
	p := q.planner
	began := time.Now().UTC()
	if err := last.filesUnchanged(); err != nil {
		return nil, err
	}
	end := p.run.Report.Phase(ctx, report.PhaseProviders)
	versions, err := providers.Replay(ctx, p.requestFor(providers.ToPlan, state, pinned), last.Transcript)
	end(new(error)) // A difference is no failure.
	if err != nil {
		return nil, err
	}
	if err := last.filesUnchanged(); err != nil { // A data source may have written one.
		return nil, err
	}
	if err := p.store.Module.CheckVariables(ctx, state.Document); err != nil {
		return nil, err
	}

	p.run.Report.Warn(ctx, last.Warnings...)
	saved := p.Assume(state, versions)
	saved.Began = began
	saved.Check = CheckQuick
	saved.Versions = last.Versions
	saved.VersionChanges = last.VersionChanges
	return saved, nil
}

// prepare notes the files before the plan, so that an edit during the plan is not taken as checked.
func (q *QuickCheck) prepare(ctx context.Context, falseAlarms int) {
	p := q.planner
	files, err := p.store.Module.Watched()
	if err != nil {
		q.disqualify(ctx, err)
		return
	}
	digest, err := files.Digest()
	if err != nil {
		q.disqualify(ctx, err)
		return
	}
	q.next = &cleanPlan{Files: files, FilesDigest: digest, FalseAlarms: falseAlarms}
	q.earlierWarnings = len(p.run.Report.Warnings())
	p.request.Transcribe = true
}

// Keep follows a full plan after Try, while the planner still has its providers. It stores the
// transcript of one that is clean. Any trouble only costs the next call a plan.
func (q *QuickCheck) Keep(ctx context.Context, saved *Saved, pinned map[string]string) {
	p := q.planner
	if q.next == nil || saved.FindsWork() {
		return
	}
	next := *q.next
	var err error
	if next.Transcript, err = p.lease.Transcript(); err != nil {
		q.disqualify(ctx, err)
		return
	}
	if !q.readsAsBefore(saved.From, pinned) {
		q.disqualify(ctx, errors.New("a file that the plan reads has changed during the plan"))
		return
	}
	if next.FalseAlarms >= maxFalseAlarms {
		q.disqualify(ctx, errors.New("its quick checks keep finding differences that change no plan"))
		next.Transcript = providers.Transcript{}
	}
	next.Began = saved.Began
	next.Warnings = slices.Clone(p.run.Report.Warnings()[q.earlierWarnings:])
	next.Versions = saved.Versions
	next.VersionChanges = saved.VersionChanges
	q.store(ctx, next)
}

// readsAsBefore also lists the files again, since a template may have been edited just after it was scanned.
func (q *QuickCheck) readsAsBefore(state guard.State, pinned map[string]string) bool {
	key, keyErr := q.keyFor(state, pinned)
	files, filesErr := q.planner.store.Module.Watched()
	return errors.Join(keyErr, filesErr, q.next.filesUnchanged()) == nil && key == q.key && slices.Equal(files, q.next.Files)
}

func (q *QuickCheck) store(ctx context.Context, clean cleanPlan) {
	if err := q.file.save(q.key, clean); err != nil {
		q.planner.run.Report.Notify(ctx, "the next check is a full plan, since this one could not be noted: %v", err)
	}
}

// disqualify gives a reason only if it is new, since a controller would hear it at every check.
func (q *QuickCheck) disqualify(ctx context.Context, reason error) {
	run := q.planner.run
	if q.told.isNews(run.Secrets.Text(reason.Error())) {
		run.Report.Notify(ctx, "this deployment gets a full plan in place of a quick check, since %v", reason)
	}
}

// Forget is for when a later plan has found something to do. Each replay would differ until that is done.
func (q *QuickCheck) Forget() error { return removeIfThere(string(q.file)) }

func (c cleanPlan) filesUnchanged() error {
	if digest, err := c.Files.Digest(); err != nil || digest != c.FilesDigest {
		return errors.New("a file that the module reads has changed")
	}
	return nil
}
