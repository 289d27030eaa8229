package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

// terraform is implemented by *tfsafe.Engine, and in tests by *tfsafetest.Fake.
type terraform interface {
	tfsafe.Deployer
	Unlock(ctx context.Context, d tfsafe.Deployment, lockID string) error
	Purge(ctx context.Context, d tfsafe.Deployment) error
}

type reconciler struct {
	// client must not read from a cache: the receipt has to be the latest.
	client    client.Client
	recorder  events.EventRecorder
	terraform terraform
	backend   backend.Config
	shard     string
	interval  time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	ctx, span := startReconcileSpan(ctx, request.String())
	defer span.End()
	object := &TerraformDeployment{}
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if object.Labels[shardLabel] != r.shard { // it has moved since it was queued
		return ctrl.Result{}, nil
	}
	err := r.reconcile(ctx, object)
	if err != nil && !tfsafe.IsTerminal(err) {
		return ctrl.Result{}, err // again, with backoff
	}
	// To look for drift. After a terminal error this changes nothing, but notices
	// a state that has been restored.
	return ctrl.Result{RequeueAfter: wait.Jitter(r.interval, 0.1)}, nil
}

func (r *reconciler) reconcile(ctx context.Context, object *TerraformDeployment) error {
	deleted := !object.DeletionTimestamp.IsZero()
	if deleted && !controllerutil.ContainsFinalizer(object, finalizer) {
		return nil
	}
	if err := r.editFinalizers(ctx, object, controllerutil.AddFinalizer); err != nil {
		return err
	}
	d, err := r.deployment(ctx, object)
	if lock := object.Annotations[unlockAnnotation]; err == nil && lock != "" && lock == object.Status.Unlock {
		err = r.terraform.Unlock(ctx, d, lock)
	}
	switch {
	case err != nil:
		return r.report(ctx, object, tfsafe.Result{Receipt: d.Receipt}, err)
	case deleted:
		return r.destroy(ctx, object, d)
	}
	result, err := r.terraform.Deploy(ctx, d)
	if err == nil {
		err = r.writeSecret(ctx, object, result.Outputs)
	}
	return r.report(ctx, object, result, err)
}

func (r *reconciler) destroy(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment) error {
	d.Approve = nil // deleting the object was the approval
	result, err := r.terraform.Destroy(ctx, d)
	// The receipt is stored first: with the previous one, a purged state would look lost.
	if err := r.report(ctx, object, result, err); err != nil {
		return err
	}
	d.Receipt = result.Receipt
	if err := r.terraform.Purge(ctx, d); err != nil {
		return r.report(ctx, object, tfsafe.Result{Receipt: d.Receipt}, err)
	}
	if err := r.deleteSecret(ctx, object); err != nil {
		return err
	}
	return r.editFinalizers(ctx, object, controllerutil.RemoveFinalizer)
}

func (r *reconciler) editFinalizers(ctx context.Context, object *TerraformDeployment, edit func(client.Object, string) bool) error {
	before := object.deepCopy()
	if !edit(object, finalizer) {
		return nil
	}
	return r.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (r *reconciler) deployment(ctx context.Context, object *TerraformDeployment) (tfsafe.Deployment, error) {
	d := tfsafe.Deployment{
		ID:     fmt.Sprintf("%s/%s/%s", object.Namespace, object.Name, object.UID),
		Source: object.Spec.Source, Version: object.Spec.Version, Vars: map[string]any{},
		Backend: r.backend, Receipt: object.Status.Receipt,
		Accept:  strings.Split(object.Annotations[acceptAnnotation], ","),
		Approve: approver(object.Annotations[approveAnnotation]),
		Checkpoint: func(ctx context.Context, receipt string) error {
			return r.editStatus(ctx, object, func(status *Status) { status.Receipt = receipt })
		},
	}
	if object.Spec.Inline != "" {
		d.Files = fstest.MapFS{"inline.tf": {Data: []byte(object.Spec.Inline)}}
	}
	for name, value := range object.Spec.Vars {
		d.Vars[name] = json.RawMessage(value.Raw)
	}
	if object.Spec.VarsSecret != "" {
		var secret corev1.Secret
		if err := r.client.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Spec.VarsSecret}, &secret); err != nil {
			return d, fmt.Errorf("reading spec.varsSecret: %w", err)
		}
		for name, value := range secret.Data {
			d.Vars[name], d.Secrets = string(value), append(d.Secrets, string(value))
		}
	}
	return d, nil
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
