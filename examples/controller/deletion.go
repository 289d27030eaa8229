package main

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
)

func (d *TerraformDeployment) isDeleted() bool { return !d.DeletionTimestamp.IsZero() }

// destroy needs no approval: deleting the object was that.
func (r *reconciler) destroy(ctx context.Context, object *TerraformDeployment, kept record) error {
	in, unreadable := r.inputsToDestroy(ctx, object, kept)
	d := r.deployment(object, kept.ID, in)
	if object.Spec.PlanOnly {
		d.Diff, d.Approve = true, func(context.Context, *tfsafe.Plan) error {
			return errors.New("spec.planOnly is set; unset it, or set spec.deletionPolicy to Orphan")
		}
	}
	o := r.call(ctx, object, d, r.terraform.Destroy)
	if errors.Is(o.err, tfsafe.ErrInvalid) {
		o.err = cmp.Or(unreadable, o.err)
	}
	// The receipt is stored first: with the previous one, a purged state would look lost.
	if err := r.report(ctx, object, o); err != nil {
		return err
	}
	d.Receipt = o.Receipt
	o = r.call(ctx, object, d, func(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		return tfsafe.Result{}, r.terraform.Purge(ctx, d)
	})
	if o.err != nil {
		return r.report(ctx, object, o)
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

// orphan leaves the state and the record, so a new object of this name goes on with them.
func (r *reconciler) orphan(ctx context.Context, object *TerraformDeployment) error {
	kept, err := r.identify(ctx, object)
	if err == nil {
		err = r.addMissingRecord(ctx, object, kept)
	}
	if err == nil {
		_ = r.terraform.Forget(ctx, tfsafe.Deployment{ID: kept.ID, Receipt: object.Status.Receipt}) // the files go with the pod at the latest
	} else if !isTerminal(err) { // this policy is the way out of those that are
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
