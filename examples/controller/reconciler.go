package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

const defaultTimeout = time.Hour

// terraform is implemented by *tfsafe.Engine, and in tests by *tfsafetest.Fake.
type terraform interface {
	tfsafe.Deployer
	Show(context.Context, tfsafe.Deployment) (tfsafe.Result, error)
	Unlock(ctx context.Context, d tfsafe.Deployment, lockID string) error
	Purge(context.Context, tfsafe.Deployment) error
	Forget(context.Context, tfsafe.Deployment) error
}

type reconciler struct {
	// client must not read from a cache: the receipt has to be the latest.
	client    client.Client
	recorder  events.EventRecorder
	terraform terraform
	backend   backend.Config
	pods      pods
	// namespace is the controller's own, for the states, the stash and the records.
	namespace, shard string
	interval         time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	ctx, span := startReconcileSpan(ctx, request.String())
	defer span.End()
	object := &TerraformDeployment{}
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	moved := object.Labels[shardLabel] != r.shard // since it was queued
	if moved || object.isDeleted() && !controllerutil.ContainsFinalizer(object, finalizer) {
		return ctrl.Result{}, nil
	}
	timeout := cmp.Or(object.Spec.Timeout.Duration, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &problem{reason: "TimedOut", message: fmt.Sprint("it took longer than spec.timeout, ", timeout)})
	defer cancel()

	switch err := r.reconcile(ctx, object); {
	case err == nil:
		return ctrl.Result{RequeueAfter: r.untilDue(object)}, nil
	case isTerminal(err): // trying again changes nothing, but notices a state that has been restored
		return ctrl.Result{RequeueAfter: wait.Jitter(r.interval, 0.1)}, nil
	default:
		return ctrl.Result{}, err // again, with backoff
	}
}

// untilDue is how long the object's last check for drift is good for.
func (r *reconciler) untilDue(object *TerraformDeployment) time.Duration {
	if object.Spec.Suspend {
		return 0
	}
	// The status has dropped the fraction of a second.
	return time.Second + max(0, time.Until(object.Status.CheckedAt.Add(wait.Jitter(r.interval, 0.1))))
}

func (r *reconciler) reconcile(ctx context.Context, object *TerraformDeployment) error {
	if object.isDeleted() && object.Spec.DeletionPolicy == Orphan {
		return r.orphan(ctx, object)
	}
	if object.Spec.Suspend {
		return r.editStatus(ctx, object, func(status *Status) { status.set(object, suspended) })
	}
	kept, err := r.identify(ctx, object)
	ownsNothing := errors.Is(err, errClaimed) && (object.Status.Receipt == "" || object.Status.DeploymentID == kept.ID)
	if object.isDeleted() && ownsNothing {
		return r.release(ctx, object)
	} else if err != nil {
		return r.report(ctx, object, outcome{err: err})
	}
	if object.Status.ObservedGeneration != object.Generation || object.Status.DeploymentID == "" {
		err := r.editStatus(ctx, object, func(status *Status) {
			status.DeploymentID = cmp.Or(status.DeploymentID, kept.ID) // another takes its place once tfsafe has accepted that
			status.set(object, working(object))
		})
		if err != nil {
			return err
		}
	}
	if object.isDeleted() {
		return r.destroy(ctx, object, kept)
	}
	if err := r.editFinalizers(ctx, object, controllerutil.AddFinalizer); err != nil {
		return err
	}
	return r.report(ctx, object, r.deploy(ctx, object, kept.ID))
}

func (r *reconciler) deploy(ctx context.Context, object *TerraformDeployment, id string) outcome {
	in, err := r.readInputs(ctx, object.Namespace, object.Spec.Module)
	if err != nil {
		return outcome{err: err}
	}
	spec, d := object.Spec, r.deployment(object, id, in)
	d.Targets, d.Imports, d.Approve = spec.Targets, spec.Imports, approver(object.Annotations[approveAnnotation])
	if !slices.Equal(spec.Replace, object.Status.Replaced) {
		d.Replace = spec.Replace
	}
	if object.Annotations[checkAnnotation] == object.Status.Check {
		d.MaxAge = r.interval
	}
	if spec.PlanOnly {
		d.Diff = true
		return r.call(ctx, object, d, r.terraform.Observe)
	}

	applying, storeReceipt := false, d.Checkpoint
	d.Checkpoint = func(ctx context.Context, receipt string) error {
		if err := r.saveRecord(ctx, object, id, &in); err != nil {
			return err
		}
		applying = true
		return storeReceipt(ctx, receipt)
	}
	o := r.call(ctx, object, d, r.terraform.Deploy)
	if o.applied = o.err == nil; applying || o.applied {
		o.err = cmp.Or(o.err, r.saveRecord(ctx, object, id, new(in.pinnedTo(o.Revision))))
	}
	if o.err == nil {
		o.err = r.writeOutputs(ctx, object, o.Outputs)
	}
	return o
}

// call runs one of the engine's methods. If that meets a lock which is dead, or which a
// person has asked to have freed, it frees that and runs the method again.
func (r *reconciler) call(
	ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment, method func(context.Context, tfsafe.Deployment) (tfsafe.Result, error),
) outcome {
	log := &tail{}
	d.Log = log
	result, err := method(ctx, d)
	if lock := lockIn(err); lock != nil && (lock.Left || lock.ID == object.Annotations[unlockAnnotation] || r.pods.holderIsGone(ctx, lock)) {
		d.Receipt = cmp.Or(result.Receipt, d.Receipt)
		if err = r.terraform.Unlock(ctx, d, lock.ID); err == nil {
			result, err = method(ctx, d)
		}
	}
	if timeout, late := errors.AsType[*problem](context.Cause(ctx)); late && tfsafe.Reason(err) == tfsafe.Reason(tfsafe.ErrCanceled) {
		err = errors.Join(timeout, err)
	}
	if err != nil || result.Plan.HasChanges() { // a check that finds nothing keeps the log of the last run that did
		r.writeLog(ctx, object, log)
	}
	return outcome{Result: result, id: d.ID, err: err}
}

func (r *reconciler) editFinalizers(ctx context.Context, object *TerraformDeployment, edit func(client.Object, string) bool) error {
	edited := object.deepCopy() // the patch reads the spec anew, and this reconcile keeps to the one that it has
	if !edit(edited, finalizer) {
		return nil
	}
	return r.client.Patch(ctx, edited, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
}

// approver lets pass what destroys nothing, and otherwise only the approved digest.
func approver(digest string) tfsafe.Approver {
	return func(ctx context.Context, plan *tfsafe.Plan) error {
		refusal := tfsafe.RefuseDestructiveUnlessTainted(ctx, plan)
		if refusal == nil {
			return nil
		}
		if err := tfsafe.AcceptDigest(digest)(ctx, plan); err != nil {
			return fmt.Errorf("%w, so %w", refusal, err)
		}
		return nil
	}
}
