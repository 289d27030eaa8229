package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/outputs"
)

const (
	statusTimeout = 5 * time.Second
	// The API server's limits.
	maxMessage, maxNote = 32768, 1024
)

// report stores a call's outcome, and returns its error or that of the storing.
func (r *reconciler) report(ctx context.Context, object *TerraformDeployment, result tfsafe.Result, err error) error {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Deployed", ObservedGeneration: object.Generation}
	switch {
	case err != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, tfsafe.Reason(err), cut(err.Error(), maxMessage)
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, ready.Reason, "Reconcile", "%s", cut(ready.Message, maxNote))
	case !result.Exists:
		ready.Status, ready.Reason = metav1.ConditionFalse, "Destroyed"
	case result.Plan.HasChanges():
		r.recorder.Eventf(object, nil, corev1.EventTypeNormal, "Applied", "Reconcile",
			"Applied %d changes; %d resources had drifted", len(result.Plan.Changes), len(result.Plan.Drift))
	}
	storeErr := r.editStatus(ctx, object, func(status *Status) {
		meta.SetStatusCondition(&status.Conditions, ready)
		status.Receipt, status.Approve, status.Accept, status.Unlock = result.Receipt, "", "", ""
		if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
			status.Accept = incident.Token
		}
		if lock, ok := errors.AsType[*exec.LockError](err); ok {
			status.Unlock = lock.ID
		}
		if errors.Is(err, tfsafe.ErrRefused) {
			status.Approve = result.Plan.Digest
		}
		if err == nil {
			public, _ := result.Outputs.Split()
			status.Outputs, _ = public.Strings() // a state's outputs all have values
		}
	})
	return cmp.Or(storeErr, err)
}

// editStatus also works during a shutdown, which is when the receipt matters most.
func (r *reconciler) editStatus(ctx context.Context, object *TerraformDeployment, edit func(*Status)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
	defer cancel()
	edited := object.deepCopy()
	if edit(&edited.Status); equality.Semantic.DeepEqual(edited.Status, object.Status) {
		return nil
	}
	status := edited.Status
	if err := r.client.Status().Patch(ctx, edited, client.MergeFrom(object)); err != nil {
		return err
	}
	// Not the spec, which may have changed since this reconcile read it.
	object.Status, object.ResourceVersion, object.Finalizers = status, edited.ResourceVersion, edited.Finalizers
	return nil
}

func cut(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }

func outputsSecret(object *TerraformDeployment) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name + "-outputs"}}
}

// writeSecret stores all outputs, the sensitive ones too.
func (r *reconciler) writeSecret(ctx context.Context, object *TerraformDeployment, set outputs.Set) error {
	secret := outputsSecret(object)
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, secret, func() (err error) {
		if secret.ResourceVersion != "" && !metav1.IsControlledBy(secret, object) {
			return fmt.Errorf("the Secret %s is not this object's: rename one of them", secret.Name)
		}
		secret.Data, err = set.Bytes()
		return errors.Join(err, controllerutil.SetControllerReference(object, secret, r.client.Scheme()))
	})
	return err
}

func (r *reconciler) deleteSecret(ctx context.Context, object *TerraformDeployment) error {
	secret := outputsSecret(object)
	err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if err == nil && metav1.IsControlledBy(secret, object) {
		err = r.client.Delete(ctx, secret)
	}
	return client.IgnoreNotFound(err)
}
