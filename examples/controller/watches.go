package main

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

const secretsIndex = "secrets"

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// watch has the manager reconcile an object when it, or a Secret that it reads, has changed.
func (r *reconciler) watch(ctx context.Context, manager ctrl.Manager, concurrency int) error {
	err := manager.GetFieldIndexer().IndexField(ctx, &TerraformDeployment{}, secretsIndex, func(object client.Object) []string {
		return object.(*TerraformDeployment).Spec.secretNames()
	})
	if err != nil {
		return err
	}
	readers := func(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
		var list TerraformDeploymentList
		_ = manager.GetCache().List(ctx, &list, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretsIndex: secret.GetName()}) // from memory
		for _, object := range list.Items {
			requests = append(requests, requestFor(&object))
		}
		return requests
	}
	return ctrl.NewControllerManagedBy(manager).Named("terraformdeployment").
		Watches(&TerraformDeployment{}, handler.Funcs{CreateFunc: r.onFirstSight, UpdateFunc: onUpdate}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(readers)). // so that no Secret's data is cached
		WithOptions(controller.Options{
			MaxConcurrentReconciles: concurrency,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, r.interval),
		}).
		Complete(r)
}

func requestFor(object client.Object) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

// onFirstSight lets an object that is ready wait for its usual time. Otherwise a new pod
// would plan them all before it got to those that need it.
func (r *reconciler) onFirstSight(_ context.Context, e event.CreateEvent, q queue) {
	object := e.Object.(*TerraformDeployment)
	status := object.Status
	if meta.IsStatusConditionTrue(status.Conditions, ready) && status.ObservedGeneration == object.Generation && status.Check == object.Annotations[checkAnnotation] {
		q.AddAfter(requestFor(object), r.untilDue(object))
	} else {
		q.Add(requestFor(object))
	}
}

// onUpdate ignores the controller's own writes.
func onUpdate(_ context.Context, e event.UpdateEvent, q queue) {
	before, after := e.ObjectOld, e.ObjectNew
	if before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) || len(after.GetFinalizers()) < len(before.GetFinalizers()) {
		q.Add(requestFor(after))
	}
}
