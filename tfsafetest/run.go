package tfsafetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/outputs"
)

// run is one call, working on a copy of its object.
type run struct {
	*Fake
	object
	d     tfsafe.Deployment
	given ledger.Receipt
	// wanted stands for both the module and the values that it is given.
	module, values, wanted string
	secrets                *inputs.Secrets
	plan                   *tfsafe.Plan
	// edits are those of a repair that changes a resource where it is.
	edits     statefile.Edits
	check     tfsafe.CheckKind
	checkedAt time.Time
}

func (f *Fake) run(ctx context.Context, method string, d tfsafe.Deployment, job func(*run, context.Context) error) (tfsafe.Result, error) {
	f.record(method, d)
	result, plans := tfsafe.Result{Receipt: d.Receipt}, method == "Deploy" || method == "Observe"
	if strings.TrimSpace(d.ID) == "" || d.Source == "" && d.Files == nil && plans {
		return result, fault.Invalid.Errorf("a deployment needs an ID, and a Source or Files")
	}
	secrets := &inputs.Secrets{}
	module, moduleErr := moduleOf(d)
	values, err := valuesOf(d, secrets)
	if err := cmp.Or(moduleErr, err); err != nil {
		return result, fault.Invalid.Wrap(err)
	}
	r := &run{Fake: f, d: d, module: module, values: values, wanted: module + values, secrets: secrets}
	f.with(d.ID, func(o *object) { r.turn = o.turn })
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return result, fault.Canceled.Wrap(ctx.Err())
	}
	if r.given, err = ledger.Decode(d.Receipt, d.ID); err != nil {
		return result, err
	}
	f.with(d.ID, func(o *object) {
		if o.listed, err = true, o.scriptedFailure(d, method); err == nil {
			err = o.verify(d, r.given, method == "Observe" || method == "Show")
		}
		r.object = *o
	})
	if reason := fault.Of(err); reason == fault.Refused || reason == fault.OutcomeUnknown && method == "Observe" {
		_ = r.makePlan(ctx, method == "Destroy") // the scripted failure comes first
		result.Plan, result.Exists = r.plan, r.exists
	}
	if err != nil {
		return result, err
	}
	err = job(r, ctx)
	result.Receipt = r.stored.Receipt.Encode()
	result.Plan = r.plan
	result.Exists = r.exists
	result.Check = r.check
	result.CheckedAt = r.checkedAt
	if r.plan != nil {
		result.Revision = f.Revision
	}
	if err == nil && r.exists {
		result.Outputs = r.outputs
		result.Versions = maps.Clone(r.versions)
		for _, tracked := range r.tracked {
			result.Resources = append(result.Resources, tracked.Resource)
		}
	}
	return result, err
}

// verify has the engine's own rules check the state.
func (o *object) verify(d tfsafe.Deployment, given ledger.Receipt, onlyLooks bool) error {
	state := ledger.Snapshot{Lineage: o.lineage, Serial: o.serial}
	if o.exists {
		state.Objects = []statefile.Object{{Address: "all"}}
	}
	opened := ledger.Open(d.ID, given, o.stored, d.Accept)
	if onlyLooks {
		opened = opened.OnlyLooking()
	}
	verified, verdict := opened.Verify(state)
	o.stored = verified.After(opened).LocalFacts
	if verdict.Incident != nil && verified.Previews(verdict.Incident) {
		verdict = verified.Preview(state)
	}
	if verdict.Incident != nil {
		return &tfsafe.IncidentError{Reason: string(verdict.Incident.Reason), Token: verdict.Incident.Token}
	}
	return nil
}

// observe always plans, since a quick check has a full one's answer.
func (r *run) observe(ctx context.Context) error {
	if err := r.makePlan(ctx, false); err != nil || !r.mayRepeatCheck() || r.findsWork() {
		return err
	}
	if r.stands(r.lastObserved) {
		r.check = tfsafe.CheckQuick
		return nil
	}
	r.with(r.d.ID, func(o *object) { o.lastObserved = check{r.checkedAt, r.basis()} })
	return nil
}

func (r *run) mayRepeatCheck() bool {
	d := r.d
	return inputs.Deployment{
		MaxAge: d.MaxAge, Targets: d.Targets, NoRefresh: d.NoRefresh, RefreshOnly: d.RefreshOnly, Upgrade: d.Upgrade, PlanJSON: d.PlanJSON,
		UpgradeProviders: d.UpgradeProviders,
	}.MayRepeatCheck()
}

func (r *run) basis() string {
	d := r.d
	return fmt.Sprint(r.wanted, d.Env, d.CredentialFiles, d.SecretFiles, installOf(d), d.Replace, d.Imports, r.lineage, r.serial)
}

func (r *run) stands(last check) bool {
	return r.mayRepeatCheck() && last.basis == r.basis() && time.Since(last.began) < r.d.MaxAge
}

func (r *run) findsWork() bool { return r.plan.HasChanges() || len(r.plan.Drift) > 0 }

func (r *run) deploy(ctx context.Context) error {
	if r.stands(r.lastCheck) {
		r.describe(tfsafe.Plan{Versions: maps.Clone(r.versions)})
		r.check = tfsafe.CheckRepeated
		r.checkedAt = r.lastCheck.began
		return nil
	}
	if err := r.makePlan(ctx, false); err != nil {
		return err
	}
	if r.exists && !r.findsWork() && len(r.plan.VersionChanges) == 0 {
		if r.mayRepeatCheck() {
			r.with(r.d.ID, func(o *object) { o.lastCheck = check{r.checkedAt, r.basis()} })
		}
		return nil
	}
	set, err := r.scriptedOutputs()
	if err != nil {
		return err
	}
	for name, value := range set.All() {
		if r.secrets.Redactor(inputs.Given).Holds(string(value.JSON())) {
			set = set.MarkSensitive(name)
		}
	}
	return r.apply(ctx, set.MarkSensitive(r.Sensitive...))
}

func (r *run) destroy(ctx context.Context) error {
	if !r.exists {
		r.plan = &tfsafe.Plan{Destroy: true}
		return nil
	}
	if err := r.makePlan(ctx, true); err != nil {
		return err
	}
	return r.apply(ctx, outputs.Set{})
}

func (r *run) approve(ctx context.Context) (err error) {
	if r.d.Approve == nil && r.plan.DeletesEverything {
		return fault.Refused.Errorf("the plan was refused: it would delete every object: call Destroy, or approve the digest %s", r.plan.Digest)
	}
	storesDrift := r.d.RefreshOnly && len(r.plan.Drift) > 0
	if r.d.Approve == nil || !r.plan.HasChanges() && !storesDrift && !r.upgrades() {
		return nil
	}
	defer r.phase(ctx, tfsafe.PhaseApprove)(&err)
	shown := *r.plan // so that an approver cannot change what is applied
	shown.Changes = slices.Clone(shown.Changes)
	if err := r.d.Approve(ctx, &shown); err != nil {
		return fault.Refused.Errorf("the plan was refused: %w", err)
	}
	return nil
}

func (r *run) apply(ctx context.Context, set outputs.Set) (err error) {
	if err := r.approve(ctx); err != nil {
		return err
	}
	defer r.phase(ctx, tfsafe.PhaseApply)(&err)
	if r.d.Checkpoint != nil {
		if err := r.d.Checkpoint(ctx, r.stored.Receipt.Encode()); err != nil {
			return fault.Failed.Errorf("nothing was applied, since the checkpoint failed: %w", err)
		}
	}
	r.progress(ctx, exec.Started)
	select {
	case <-time.After(r.Delay):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return fault.Canceled.Wrap(ctx.Err())
	}
	r.progress(ctx, exec.Done)
	r.with(r.d.ID, func(o *object) {
		o.tracked = r.applied()
		o.versions = r.appliedVersions()
		o.exists, o.outputs = !r.plan.Destroy || len(o.tracked) > 0, set
		o.lineage, o.serial = cmp.Or(o.lineage, rand.Text()), o.serial+1
		if err = o.verify(r.d, r.given, false); len(r.d.Imports) > 0 {
			o.settleImports()
		}
		r.object = *o
	})
	return err
}

func (r *run) progress(ctx context.Context, stage exec.Stage) {
	for _, change := range r.plan.Changes {
		r.emit(ctx, tfsafe.Event{Kind: tfsafe.EventResource, Resource: exec.Progress{Address: change.Address, Action: change.Action, Stage: stage}})
		if r.d.Log != nil {
			fmt.Fprintf(r.d.Log, "%s: %s %s\n", change.Address, change.Action, stage)
		}
	}
}

func (r *run) phase(ctx context.Context, phase tfsafe.Phase) func(*error) {
	start := time.Now()
	r.emit(ctx, tfsafe.Event{Kind: tfsafe.EventPhaseStart, Phase: phase})
	return func(err *error) {
		r.emit(ctx, tfsafe.Event{Kind: tfsafe.EventPhaseEnd, Phase: phase, Elapsed: time.Since(start), Err: *err})
	}
}

func (r *run) emit(ctx context.Context, event tfsafe.Event) {
	if event.ID = r.d.ID; r.OnEvent != nil {
		r.OnEvent(ctx, event)
	}
}
