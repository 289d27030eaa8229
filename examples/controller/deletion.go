package main

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
)

func (d *TerraformDeployment) isDeleted() bool { return !d.DeletionTimestamp.IsZero() }

// finalize destroys only what the object has itself applied or adopted.
func (r *reconciler) finalize(ctx context.Context, object *TerraformDeployment) error {
	kept, err := r.recordOfDeleted(ctx, object)
	switch {
	case err != nil:
		return r.report(ctx, object, outcome{err: err})
	case kept.isOwnedBy(object):
		return r.destroy(ctx, object, kept)
	}
	if _, err := r.purgeIfOnlyPlanned(ctx, object, kept); err != nil {
		return r.report(ctx, object, outcome{err: err})
	}
	r.recorder.Eventf(object, nil, corev1.EventTypeNormal, "NothingDestroyed", "Reconcile", "This object has applied nothing to the deployment %s", cut(kept.ID, 256))
	return r.release(ctx, object)
}

// purgeIfOnlyPlanned removes the empty state that a plan has left. Purge refuses one that is not empty, or that is lost.
func (r *reconciler) purgeIfOnlyPlanned(ctx context.Context, object *TerraformDeployment, kept record) (purged bool, err error) {
	if kept.stored {
		return false, nil
	}
	d := tfsafe.Deployment{ID: kept.ID, Backend: r.backend, Stash: r.stash()}
	if kept.isOwnedBy(object) {
		d.Receipt = object.Status.Receipt
	}
	_, err = r.unlocking(ctx, object, d, r.purge)
	if isTerminal(err) {
		return false, nil
	}
	if err == nil {
		err = r.stash().drop(ctx, kept.ID)
	}
	return err == nil, err
}

func (r *reconciler) purge(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
	return tfsafe.Result{}, r.terraform.Purge(ctx, d)
}

// recordOfDeleted prefers the status's ID, since an edit of the spec must not change what is destroyed.
func (r *reconciler) recordOfDeleted(ctx context.Context, object *TerraformDeployment) (record, error) {
	kept, err := r.findRecord(ctx, object, cmp.Or(object.Status.DeploymentID, object.Spec.DeploymentID))
	kept.ID = cmp.Or(kept.ID, object.defaultID())
	if errors.Is(err, errAmbiguous) {
		return kept, nil
	}
	return kept, err
}

// destroy needs no approval: deleting the object was that.
func (r *reconciler) destroy(ctx context.Context, object *TerraformDeployment, kept record) error {
	if err := r.announce(ctx, object, kept.ID); err != nil {
		return err
	}
	in, unreadable := r.inputsToDestroy(ctx, object, kept)
	d := r.deployment(object, kept.ID, in)
	d.Relocate = object.Spec.Relocate
	if object.Spec.PlanOnly {
		d.Diff = true
		d.Approve = func(context.Context, *tfsafe.Plan) error {
			return errors.New("spec.planOnly is set; unset it, or set spec.deletionPolicy to Orphan")
		}
	}
	o := r.call(ctx, object, d, func(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		return r.terraform.Delete(ctx, d, func(ctx context.Context, receipt string) error {
			return r.editStatus(ctx, object, func(status *Status) { status.Receipt = receipt })
		})
	})
	if errors.Is(o.err, tfsafe.ErrInvalid) {
		o.err = cmp.Or(unreadable, o.err)
	}
	if err := r.report(ctx, object, o); err != nil {
		return err
	}
	if err := r.stash().drop(ctx, kept.ID); err != nil {
		return err
	}
	if err := client.IgnoreNotFound(r.client.Delete(ctx, r.recordSecret(kept.ID))); err != nil {
		return err
	}
	return r.release(ctx, object)
}

// inputsToDestroy prefers what was last applied, since a later edit may not load, or may point at
// another region, where Terraform would find nothing to delete. Beside an error it returns no
// module, which is enough for a state that is empty.
func (r *reconciler) inputsToDestroy(ctx context.Context, object *TerraformDeployment, kept record) (inputs, error) {
	if kept.Applied == nil || object.Spec.DeletionPolicy == DestroyFromSpec {
		return r.readInputs(ctx, object.Namespace, object.Spec.Module)
	}
	in := *kept.Applied
	for _, name := range in.loginSecrets() { // which may have been rotated
		if data, err := r.readSecret(ctx, object.Namespace, name); err == nil {
			in.Secrets[name] = data
		}
	}
	return in, nil
}

// orphan leaves the state and the record, so a new object of this name can adopt them.
func (r *reconciler) orphan(ctx context.Context, object *TerraformDeployment) error {
	kept, err := r.recordOfDeleted(ctx, object)
	if err == nil && kept.isOwnedBy(object) {
		err = r.addMissingRecord(ctx, object, kept)
		_ = r.terraform.Forget(ctx, tfsafe.Deployment{ID: kept.ID, Receipt: object.Status.Receipt}) // the files go with the pod at the latest
	}
	if err != nil && !isTerminal(err) { // this policy is the way out of those that are
		return err
	}
	return r.release(ctx, object)
}

func (r *reconciler) release(ctx context.Context, object *TerraformDeployment) error {
	if err := r.deleteCompanions(ctx, object); err != nil {
		return err
	}
	return r.editFinalizers(ctx, object, controllerutil.RemoveFinalizer)
}
