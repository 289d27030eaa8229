package tfsafetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/engine/ledger"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/outputs"
)

// run is one call, working on a copy of its object.
type run struct {
	*Fake
	object
	d      tfsafe.Deployment
	given  ledger.Receipt
	wanted string
	plan   *tfsafe.Plan
}

func (f *Fake) run(ctx context.Context, method string, d tfsafe.Deployment, job func(*run, context.Context) error) (tfsafe.Result, error) {
	f.record(method, d)
	result := tfsafe.Result{Receipt: d.Receipt}
	wanted, err := json.Marshal([]any{d.Source, d.Version, d.Vars, d.Providers})
	if strings.TrimSpace(d.ID) == "" || d.Source == "" && d.Files == nil && (method == "Deploy" || method == "Observe") || err != nil {
		return result, fault.Invalid.Errorf("a deployment needs an ID, a Source or Files, and values that JSON can hold")
	}
	r := &run{Fake: f, d: d, wanted: string(wanted)}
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
		if err = o.scriptedFailure(d); err == nil {
			err = o.verify(d, r.given)
		}
		r.object = *o
	})
	if err != nil {
		return result, err
	}
	err = job(r, ctx)
	result.Receipt, result.Plan, result.Exists = r.stored.Receipt.Encode(), r.plan, r.exists
	if err == nil && r.exists {
		result.Outputs, result.Resources = r.outputs, f.resources()
	}
	return result, err
}

func (o *object) scriptedFailure(d tfsafe.Deployment) error {
	if incident, ok := errors.AsType[*tfsafe.IncidentError](o.failure); ok && slices.Contains(d.Accept, incident.Token) {
		o.failure = nil
	}
	return o.failure
}

// verify has the engine's own rules check the state.
func (o *object) verify(d tfsafe.Deployment, given ledger.Receipt) error {
	state := ledger.Snapshot{Lineage: o.lineage, Serial: o.serial}
	if o.exists {
		state.Objects = []statefile.Object{{Address: "all"}}
	}
	opened := ledger.Open(d.ID, given, o.stored, d.Accept)
	verified, verdict := opened.Verify(state)
	if o.stored = verified.After(opened).Record; verdict.Incident != nil {
		return &tfsafe.IncidentError{Reason: string(verdict.Incident.Reason), Token: verdict.Incident.Token}
	}
	return nil
}

func (f *Fake) dress(err error, token string) error {
	reason, isSentinel := err.(fault.Reason) //nolint:errorlint // an error that wraps one is the caller's own
	incident := &tfsafe.IncidentError{Reason: string(reason), Token: token}
	switch reason {
	case fault.StateLost, fault.BackendChanged:
	case fault.StateOwned:
		incident.Owner = "another"
	case fault.StateNotSaved:
		incident.Path = "unsaved.tfstate"
	case fault.OutcomeUnknown:
		for _, resource := range f.resources() {
			incident.Addresses = append(incident.Addresses, resource.Address)
		}
	case fault.StateLocked:
		return reason.Wrap(&exec.LockError{ID: token})
	case fault.Failed:
		return reason.Wrap(&exec.Error{Command: "apply", ExitCode: 1, Diagnostics: []exec.Diagnostic{{Summary: "The fake was told to fail"}}})
	default:
		if isSentinel {
			return reason.Errorf("the fake was told to fail with %s", string(reason))
		}
		return err
	}
	return incident
}

func (r *run) observe(ctx context.Context) error {
	switch {
	case !r.exists || r.drifted:
		r.makePlan(ctx, false, exec.Create)
	case r.inputs != r.wanted:
		r.makePlan(ctx, false, exec.Update)
	default:
		r.makePlan(ctx, false, "")
	}
	return nil
}

func (r *run) deploy(ctx context.Context) error {
	if err := r.observe(ctx); err != nil || r.exists && !r.plan.HasChanges() {
		return err
	}
	var values map[string]any
	if r.Outputs != nil {
		values = r.Outputs(r.d)
	}
	set, err := outputs.Of(values)
	if err != nil {
		return err
	}
	return r.apply(ctx, true, set.MarkSensitive(r.Sensitive...))
}

func (r *run) destroy(ctx context.Context) error {
	switch {
	case !r.exists:
		r.plan = &tfsafe.Plan{Destroy: true}
		return nil
	case r.drifted:
		r.makePlan(ctx, true, "")
	default:
		r.makePlan(ctx, true, exec.Delete)
	}
	return r.apply(ctx, false, outputs.Set{})
}

func (r *run) makePlan(ctx context.Context, destroy bool, action exec.Action) {
	defer r.phase(ctx, tfsafe.PhasePlan)(new(error))
	r.plan = &tfsafe.Plan{Destroy: destroy, Digest: digest.Of(r.d.ID, string(action), r.inputs, r.wanted)}
	for _, resource := range r.resources() {
		if action != "" {
			r.plan.Changes = append(r.plan.Changes, tfsafe.Change{Address: resource.Address, Action: action})
		}
		if r.drifted {
			r.plan.Drift = append(r.plan.Drift, tfsafe.Change{Address: resource.Address, Action: exec.Delete})
		}
	}
}

func (r *run) approve(ctx context.Context) (err error) {
	if r.d.Approve == nil || !r.plan.HasChanges() {
		return nil
	}
	defer r.phase(ctx, tfsafe.PhaseApprove)(&err)
	if err := r.d.Approve(ctx, r.plan); err != nil {
		return fault.Refused.Errorf("the plan was refused: %w", err)
	}
	return nil
}

func (r *run) apply(ctx context.Context, exists bool, set outputs.Set) (err error) {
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
		o.exists, o.drifted, o.inputs, o.outputs = exists, false, r.wanted, set
		o.lineage, o.serial = cmp.Or(o.lineage, rand.Text()), o.serial+1
		err = o.verify(r.d, r.given)
		r.object = *o
	})
	return err
}

func (r *run) progress(ctx context.Context, stage exec.Stage) {
	for _, change := range r.plan.Changes {
		r.emit(ctx, tfsafe.Event{Kind: tfsafe.EventResource, Resource: exec.Progress{Address: change.Address, Action: change.Action, Stage: stage}})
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
