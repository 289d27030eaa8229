package main

import (
	"bytes"
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tfsafe/tfsafe"
)

// isSettled reports whether a Deploy would find nothing to do, unless something has changed outside
// the cluster. Only a Deploy stores what no plan shows, such as the mark of a newer release. So the last
// one that found nothing must be recent, and younger than this process.
func (r *reconciler) isSettled(object *TerraformDeployment, kept record, in inputs) bool {
	settledAt := object.Status.SettledAt.Time
	isRecent := settledAt.After(r.started) && time.Since(settledAt) < r.planInterval
	// A new generation has already lost this condition.
	isReady := meta.IsStatusConditionTrue(object.Status.Conditions, ready)
	return isRecent && isReady && !object.asksForPlan() && len(object.Spec.Targets) == 0 && !kept.toAdopt && kept.hasSecretsOf(in)
}

func (d *TerraformDeployment) asksForPlan() bool {
	return d.Annotations[checkAnnotation] != d.Status.Check
}

func (kept record) hasSecretsOf(in inputs) bool {
	isSame := func(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }
	return kept.Applied != nil && maps.EqualFunc(kept.Applied.Secrets, in.Secrets, isSame)
}

func (r *reconciler) isDue(object *TerraformDeployment) bool {
	return time.Since(object.Status.CheckedAt.Time) >= r.interval
}

// lookForDrift makes a quick check where it can, and reports whether that spares a Deploy. After
// an error it does not, since the Deploy may cure that, and otherwise reports it.
func (r *reconciler) lookForDrift(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment) (_ tfsafe.Result, isClean bool) {
	d.MaxAge = r.planInterval
	d.Accept = nil // Observe would take the incident for accepted, and spend no token.
	result, err := r.terraform.Observe(ctx, d)
	hasNews := result.Revision != object.Status.Revision || result.Receipt != d.Receipt
	return result, err == nil && !hasNews && !findsWork(result.Plan)
}

func findsWork(plan *tfsafe.Plan) bool {
	return plan == nil || plan.HasChanges() || len(plan.Drift)+len(plan.VersionChanges) > 0
}
