package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

const (
	recordKey = "record.json"
	// recordLabel lets a record be found by the object's name, when the ID is not known.
	recordLabel = group + "/record-of-object"
)

// record is kept in a Secret beside a deployment's state, from its first apply until it is purged.
type record struct {
	ID     string           `json:"id"`
	Object client.ObjectKey `json:"object"`
	// Applied is nil if the inputs of the last apply are not known.
	Applied *inputs `json:"applied"`
}

var (
	errClaimed  = &problem{reason: "Claimed", terminal: true, message: "the deployment belongs to another object"}
	errRestored = &problem{reason: "Restored", terminal: true, message: "this object was restored or copied without its status, " +
		"and no state was found for it. To go on with a state, restore that and set spec.deploymentID to the original's status.deploymentID, " +
		"which is NAMESPACE/NAME/UID unless it was named. To create everything anew, remove the finalizer"}
)

// identify finds the deployment that an object stands for. A restored object has a new
// UID, so that is only the last resort.
func (r *reconciler) identify(ctx context.Context, object *TerraformDeployment) (record, error) {
	id, err := r.givenID(ctx, object)
	if err != nil {
		return record{}, err
	}
	kept, err := r.findRecord(ctx, object, id)
	if err == nil && kept.ID != "" {
		err = r.requireUnclaimed(ctx, object, kept)
	}
	switch kept.ID = cmp.Or(kept.ID, id); {
	case err != nil:
		return kept, err
	case !object.lostItsStatus():
		kept.ID = cmp.Or(kept.ID, fmt.Sprintf("%s/%s/%s", object.Namespace, object.Name, object.UID))
		return kept, nil
	case kept.ID == "":
		return kept, errRestored
	}
	state, err := r.terraform.Show(ctx, tfsafe.Deployment{ID: kept.ID, Backend: r.backend})
	if err == nil && !state.Exists {
		err = errRestored
	}
	return kept, err
}

// givenID is the spec's, or else the status's. It can be empty.
func (r *reconciler) givenID(ctx context.Context, object *TerraformDeployment) (string, error) {
	wanted, had := object.Spec.DeploymentID, object.Status.DeploymentID
	if wanted == "" || had == "" || wanted == had {
		return cmp.Or(wanted, had), nil
	}
	before, err := r.findRecord(ctx, object, had)
	if err != nil || before.ID == "" {
		return wanted, err
	}
	switch err := r.requireUnclaimed(ctx, object, before); {
	case errors.Is(err, errClaimed): // the status, with its receipt, was copied from that other object
		return wanted, r.editStatus(ctx, object, func(status *Status) { *status = Status{DeploymentID: wanted} })
	case object.isDeleted(): // like any other edit, this one does not count
		return had, err
	default: // tfsafe refuses the receipt of another ID
		return wanted, err
	}
}

// lostItsStatus relies on the ID being in the status before the finalizer is added.
func (d *TerraformDeployment) lostItsStatus() bool {
	return controllerutil.ContainsFinalizer(d, finalizer) && d.Status.DeploymentID == "" && !d.Status.predatesIDs()
}

// findRecord goes by the ID, or without one by the object's name. It returns a blank record if there is none.
func (r *reconciler) findRecord(ctx context.Context, object *TerraformDeployment, id string) (kept record, err error) {
	if id != "" {
		secret := r.recordSecret(id)
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
			return kept, client.IgnoreNotFound(err)
		}
		err = json.Unmarshal(secret.Data[recordKey], &kept)
		return kept, err
	}
	var found corev1.SecretList
	err = r.client.List(ctx, &found, client.InNamespace(r.namespace), client.MatchingLabels{recordLabel: nameOf(object)})
	if err != nil || len(found.Items) == 0 {
		return kept, err
	}
	if len(found.Items) > 1 {
		return kept, &problem{reason: "Invalid", terminal: true, message: "several deployments were left by objects of this name: set spec.deploymentID"}
	}
	err = json.Unmarshal(found.Items[0].Data[recordKey], &kept)
	return kept, err
}

// requireUnclaimed keeps two objects from undoing each other's changes.
func (r *reconciler) requireUnclaimed(ctx context.Context, object *TerraformDeployment, kept record) error {
	if kept.Object == client.ObjectKeyFromObject(object) {
		return nil
	}
	var other TerraformDeployment
	if err := r.client.Get(ctx, kept.Object, &other); err != nil {
		return client.IgnoreNotFound(err)
	}
	if cmp.Or(other.Status.DeploymentID, other.Spec.DeploymentID, kept.ID) != kept.ID { // a later object of that name
		return nil
	}
	return fmt.Errorf("%w, %s: change spec.deploymentID, or delete that one with the policy Orphan", errClaimed, kept.Object)
}

func (r *reconciler) recordSecret(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "record-" + backend.Name(id)}}
}

func (r *reconciler) saveRecord(ctx context.Context, object *TerraformDeployment, id string, applied *inputs) error {
	ctx, cancel := outliving(ctx)
	defer cancel()
	secret := r.recordSecret(id)
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, secret, func() error {
		var before record
		var claimed error
		if json.Unmarshal(secret.Data[recordKey], &before) == nil {
			claimed = r.requireUnclaimed(ctx, object, before)
		}
		data, err := json.Marshal(record{id, client.ObjectKeyFromObject(object), applied})
		secret.Labels = map[string]string{recordLabel: nameOf(object)}
		secret.Data = map[string][]byte{recordKey: data}
		return errors.Join(claimed, err)
	})
	return err
}

// nameOf is fit for a label's value.
func nameOf(object *TerraformDeployment) string {
	return backend.Name(object.Namespace + "/" + object.Name)
}
