package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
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

type reconciler struct {
	// client must not read from a cache: the receipt has to be the latest.
	client    client.Client
	cache     client.Reader
	recorder  events.EventRecorder
	terraform tfsafe.Operator
	backend   backend.Config
	// self is blank and machineGone nil outside a pod.
	self        Machine
	machineGone func(ctx context.Context, machine string) (bool, error)
	// namespace is the controller's own, for the states, the stash and the records.
	namespace, shard string
	// watched is empty for all namespaces.
	watched []string
	// interval is that between two checks for drift, and planInterval that between two full plans.
	interval, planInterval time.Duration
	started                time.Time

	leadership leadership
	runs       runs
	leftovers  *leftovers
	// queue is set once the controller has started.
	queue atomic.Pointer[queue]
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	term, leads := r.leadership.current()
	if !leads {
		return ctrl.Result{}, nil
	}
	ctx, span := startReconcileSpan(ctx, request.String())
	defer span.End()
	ctx, end := r.runs.begin(ctx, request.NamespacedName)
	defer end()

	object := &TerraformDeployment{}
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !r.attends(object) {
		return ctrl.Result{}, r.markUnattended(ctx, *object)
	}
	if object.isDeleted() && !controllerutil.ContainsFinalizer(object, finalizer) {
		return ctrl.Result{}, nil
	}
	timeout := cmp.Or(object.Spec.Timeout.Duration, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &problem{reason: "TimedOut", message: fmt.Sprint("it took longer than spec.timeout, ", timeout)})
	defer cancel()

	err := r.reconcile(ctx, object)
	deposed := term.Err() != nil
	if id := object.Status.DeploymentID; id != "" && (deposed || err != nil && !isTerminal(err)) {
		r.leftovers.add(leftover{id: id, object: request.NamespacedName, unseen: deposed})
	}
	switch {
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
	orphaned, err := r.isOrphaned(ctx, object)
	switch {
	case err != nil:
		return r.report(ctx, object, outcome{err: err})
	case orphaned:
		return r.orphan(ctx, object)
	case object.Spec.Suspend:
		return r.editStatus(ctx, object, func(status *Status) { status.set(object, suspended) })
	}
	if err := r.sign(ctx, object); err != nil {
		return err
	}
	if object.isDeleted() {
		return r.finalize(ctx, object)
	}
	kept, err := r.identify(ctx, object)
	if err != nil {
		return r.report(ctx, object, outcome{err: err})
	}
	if err := r.announce(ctx, object, kept.ID); err != nil {
		return err
	}
	if err := r.editFinalizers(ctx, object, controllerutil.AddFinalizer); err != nil {
		return err
	}
	return r.report(ctx, object, r.deploy(ctx, object, kept))
}

// announce says that work on a new spec has begun. An ID in the status is replaced only once tfsafe has accepted the new one.
func (r *reconciler) announce(ctx context.Context, object *TerraformDeployment, id string) error {
	if object.Status.ObservedGeneration == object.Generation && object.Status.DeploymentID != "" {
		return nil
	}
	return r.editStatus(ctx, object, func(status *Status) {
		status.DeploymentID = cmp.Or(status.DeploymentID, id)
		status.set(object, working(object))
	})
}

func (r *reconciler) deploy(ctx context.Context, object *TerraformDeployment, kept record) outcome {
	if err := r.prepareOutputs(ctx, object, kept); err != nil {
		return outcome{err: err}
	}
	in, err := r.readInputs(ctx, object.Namespace, object.Spec.Module)
	if err != nil {
		return outcome{err: err}
	}
	spec := object.Spec
	d := r.deployment(object, kept.ID, in)
	d.Targets = spec.Targets
	d.Imports = spec.Imports
	d.Relocate = spec.Relocate
	d.Approve = approver(object.Annotations[approveAnnotation], kept.toAdopt)
	if !slices.Equal(spec.Replace, object.Status.Replaced) {
		d.Replace = spec.Replace
	}
	if spec.PlanOnly {
		d.Diff = true
		if !object.asksForPlan() {
			d.MaxAge = r.planInterval
		}
		return r.call(ctx, object, d, r.terraform.Observe)
	}
	if kept.toAdopt && len(spec.Targets) > 0 {
		return outcome{err: invalid("this object adopts what another has applied, which takes a plan of all of it: leave out spec.targets once")}
	}

	isSettled := r.isSettled(object, kept, in)
	switch {
	case isSettled && r.isDue(object):
		result, isClean := r.lookForDrift(ctx, object, d)
		if isClean {
			return outcome{Result: result, id: d.ID, err: r.writeOutputs(ctx, object, result.Outputs)}
		}
		d.Receipt = cmp.Or(result.Receipt, d.Receipt)
	case isSettled: // The checks since the last Deploy have found no drift, so that still stands.
		d.MaxAge = r.planInterval
	case !object.asksForPlan():
		d.MaxAge = r.interval
	}
	return r.apply(ctx, object, d, in)
}

// apply calls Deploy, and keeps the record and the outputs in step with it.
func (r *reconciler) apply(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment, in inputs) outcome {
	applying := false
	checkpoint := d.Checkpoint
	d.Checkpoint = func(ctx context.Context, receipt string) error {
		// A plan that is called off must not change the record, since a deletion goes by that.
		if err := r.requireGoAhead(ctx, object); err != nil {
			return err
		}
		if err := r.saveRecord(ctx, object, d.ID, &in); err != nil {
			return err
		}
		applying = true
		return checkpoint(ctx, receipt)
	}
	o := r.call(ctx, object, d, r.terraform.Deploy)
	o.applied = o.err == nil
	if applying || o.applied {
		pinned, _ := d.Pinned(o.Revision) // A source that cannot be pinned stays as it is.
		in.Source = pinned.Source
		in.Version = pinned.Version
		o.err = cmp.Or(o.err, r.saveRecord(ctx, object, d.ID, &in))
	}
	if o.err == nil {
		o.err = r.writeOutputs(ctx, object, o.Outputs)
	}
	return o
}

// checkpoint stores the receipt before an apply. The storing may have waited out an outage, so the go-ahead comes last.
func (r *reconciler) checkpoint(ctx context.Context, object *TerraformDeployment, id, receipt string) error {
	err := r.editStatus(ctx, object, func(status *Status) {
		status.DeploymentID = id
		status.Receipt = receipt
		status.set(object, working(object))
	})
	if err != nil {
		return err
	}
	return r.requireGoAhead(ctx, object)
}

// call runs one of the engine's methods, and keeps its log.
func (r *reconciler) call(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment, call method) outcome {
	log := &tail{}
	d.Log = log
	result, err := r.unlocking(ctx, object, d, call)
	if cause, own := errors.AsType[*problem](context.Cause(ctx)); own && tfsafe.Reason(err) == tfsafe.Reason(tfsafe.ErrCanceled) {
		err = errors.Join(cause, err)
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

// approver lets pass what destroys nothing, and otherwise only the approved digest. An
// object that adopts another's infrastructure needs that for any change to it.
func approver(digest string, adopting bool) tfsafe.Approver {
	return func(ctx context.Context, plan *tfsafe.Plan) error {
		if err := requireOutputsFit(ctx, plan); err != nil {
			return err
		}
		refusal := tfsafe.RefuseDestructiveUnlessTainted(ctx, plan)
		if adopting && len(plan.Changes) > 0 {
			refusal = errors.Join(refusal, errors.New("it would adopt and change what another object has applied"))
		}
		if refusal == nil {
			return nil
		}
		if err := tfsafe.AcceptDigest(digest)(ctx, plan); err != nil {
			return fmt.Errorf("%w, so %w", refusal, err)
		}
		return nil
	}
}
