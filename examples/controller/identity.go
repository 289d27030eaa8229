package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
)

var (
	errClaimed  = &problem{reason: "Claimed", terminal: true, message: "the deployment belongs to another"}
	errRestored = &problem{reason: "Restored", terminal: true, message: "this object was restored or copied without its status, " +
		"and no state was found for it. To go on with a state, restore that and set spec.deploymentID to the original's status.deploymentID, " +
		"which is NAMESPACE/NAME/UID unless it was named. To create everything anew, remove the finalizer"}
)

func (d *TerraformDeployment) defaultID() string {
	return fmt.Sprintf("%s/%s/%s", d.Namespace, d.Name, d.UID)
}

// identify finds the deployment that an object stands for. A restored object has a new
// UID, so that is only the last resort.
func (r *reconciler) identify(ctx context.Context, object *TerraformDeployment) (record, error) {
	id, err := r.givenID(ctx, object)
	if err != nil {
		return record{}, err
	}
	kept, err := r.findRecord(ctx, object, id)
	if err != nil {
		return kept, err
	}
	if kept.ID == "" && object.lostItsStatus() {
		return kept, errRestored
	}
	kept.ID = cmp.Or(kept.ID, object.defaultID())
	if kept.stored {
		if err := r.requireUnclaimed(ctx, object, kept); err != nil {
			return kept, err
		}
	}
	kept.toAdopt = !kept.isOwnedBy(object)
	if !object.lostItsStatus() && (kept.stored || !kept.toAdopt) {
		return kept, nil
	}

	// Only the state can tell whether there is anything to go on with.
	d := tfsafe.Deployment{ID: kept.ID, Backend: r.backend, Receipt: object.Status.Receipt, Accept: object.acceptedTokens()}
	state, err := r.unlocking(ctx, object, d, r.terraform.Show)
	switch {
	case err != nil:
		return kept, err
	case !state.Exists && object.lostItsStatus():
		return kept, errRestored
	case !state.Exists:
		kept.toAdopt = false
	case !kept.stored && !strings.HasPrefix(kept.ID, object.Namespace+"/"):
		return kept, r.notOfThisNamespace(object, kept)
	}
	return kept, nil
}

// givenID is the spec's, or else the status's. It can be empty.
func (r *reconciler) givenID(ctx context.Context, object *TerraformDeployment) (string, error) {
	wanted, had := object.Spec.DeploymentID, object.Status.DeploymentID
	if wanted == "" || had == "" || wanted == had {
		return cmp.Or(wanted, had), nil
	}
	before, err := r.readRecord(ctx, had)
	if err != nil {
		return wanted, err
	}
	if before.isOwnedBy(object) {
		if purged, err := r.purgeIfOnlyPlanned(ctx, object, before); !purged { // tfsafe refuses the receipt of another ID
			return wanted, err
		}
	}
	// The status, with its receipt, is about nothing that this object has applied.
	return wanted, r.editStatus(ctx, object, func(status *Status) { *status = Status{DeploymentID: wanted, Machines: status.Machines} })
}

// lostItsStatus relies on the ID being in the status before the finalizer is added.
func (d *TerraformDeployment) lostItsStatus() bool {
	return controllerutil.ContainsFinalizer(d, finalizer) && d.Status.DeploymentID == "" && !d.Status.predatesIDs()
}

// requireUnclaimed keeps two objects from undoing each other's changes, and one namespace from taking what another has left.
func (r *reconciler) requireUnclaimed(ctx context.Context, object *TerraformDeployment, kept record) error {
	switch {
	case kept.isOwnedBy(object):
		return nil
	case kept.namespace != object.Namespace:
		return r.notOfThisNamespace(object, kept)
	case kept.Object == client.ObjectKeyFromObject(object) || kept.Object.Name == "":
		return nil
	}
	var other TerraformDeployment
	if err := r.client.Get(ctx, kept.Object, &other); err != nil {
		// An administrator may have moved the deployment from a namespace that the controller's role no longer reaches.
		if apierrors.IsForbidden(err) && kept.Object.Namespace != kept.namespace {
			return nil
		}
		return client.IgnoreNotFound(err)
	}
	// A later object of that name may be the owner, restored. It is not if it has another ID, or may not adopt this one.
	mayAdopt := other.Namespace == kept.namespace && cmp.Or(other.Status.DeploymentID, other.Spec.DeploymentID, kept.ID) == kept.ID
	if !mayAdopt && !kept.isOwnedBy(&other) {
		return nil
	}
	return fmt.Errorf("%w object, %s: change spec.deploymentID, or delete that one with the policy Orphan", errClaimed, kept.Object)
}

// notOfThisNamespace names an act that takes the right to write in the controller's own namespace.
func (r *reconciler) notOfThisNamespace(object *TerraformDeployment, kept record) error {
	name := r.recordSecret(kept.ID).Name
	command := fmt.Sprintf("kubectl --namespace %s annotate --overwrite secret %s %s=%s", r.namespace, name, namespaceAnnotation, object.Namespace)
	if !kept.stored {
		command = fmt.Sprintf("kubectl --namespace %s create secret generic %s; %s", r.namespace, name, command)
	}
	return fmt.Errorf("%w namespace: change spec.deploymentID, or have an administrator run: %s", errClaimed, command)
}
