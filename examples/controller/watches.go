package main

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const secretsIndex = "secrets"

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// watch has the manager reconcile an object when it, or a Secret that it reads, has changed,
// and when its outputs are deleted.
func (r *reconciler) watch(ctx context.Context, manager ctrl.Manager, concurrency int) error {
	err := manager.GetFieldIndexer().IndexField(ctx, &TerraformDeployment{}, secretsIndex, func(object client.Object) []string {
		return object.(*TerraformDeployment).Spec.secretNames()
	})
	if err != nil {
		return err
	}
	readers := func(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
		var list TerraformDeploymentList
		_ = r.cache.List(ctx, &list, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretsIndex: secret.GetName()}) // from memory
		for _, object := range list.Items {
			if r.attends(&object) {
				requests = append(requests, requestFor(&object))
			}
		}
		return requests
	}
	keepQueue := func(_ context.Context, q queue) error {
		r.queue.Store(&q)
		return nil
	}
	return ctrl.NewControllerManagedBy(manager).Named("terraformdeployment").
		Watches(&TerraformDeployment{}, handler.Funcs{CreateFunc: r.onCreate, UpdateFunc: r.onUpdate}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(readers)). // so that no Secret's data is cached
		WatchesMetadata(&corev1.Secret{}, handler.Funcs{DeleteFunc: onSecretDeleted}).
		WatchesRawSource(source.Func(keepQueue)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: concurrency,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, r.interval),
		}).
		Complete(r)
}

func requestFor(object client.Object) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

// enqueueAll begins a term. It does not list from the cache, which lags after an outage.
func (r *reconciler) enqueueAll(ctx context.Context) error {
	q := r.queue.Load()
	if q == nil {
		return errors.New("the controller has not started")
	}
	objects, err := r.list(ctx, inShard(r.shard))
	for _, object := range objects {
		(*q).AddAfter(requestFor(&object), r.firstWait(ctx, &object))
	}
	return err
}

func (r *reconciler) onCreate(ctx context.Context, e event.CreateEvent, q queue) {
	if r.attends(e.Object) {
		q.AddAfter(requestFor(e.Object), r.firstWait(ctx, e.Object.(*TerraformDeployment)))
	}
}

// firstWait lets an object that is ready wait for its usual time. Otherwise a new leader
// would plan them all before it got to those that need it.
func (r *reconciler) firstWait(ctx context.Context, object *TerraformDeployment) time.Duration {
	status := object.Status
	if !meta.IsStatusConditionTrue(status.Conditions, ready) || status.ObservedGeneration != object.Generation || object.asksForPlan() {
		return 0
	}
	outputs := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	err := r.cache.Get(ctx, client.ObjectKeyFromObject(outputsSecret(object)), outputs)
	switch {
	case apierrors.IsNotFound(err) && !object.Spec.PlanOnly:
		return 0
	case len(object.Spec.secretNames()) > 0: // One may have changed while nobody led.
		return time.Second
	default:
		return r.untilDue(object)
	}
}

// onUpdate ignores the controller's own writes, but for a request to reconcile.
func (r *reconciler) onUpdate(_ context.Context, e event.UpdateEvent, q queue) {
	before := e.ObjectOld.(*TerraformDeployment)
	after := e.ObjectNew.(*TerraformDeployment)
	r.runs.heed(before, after)
	changed := before.Generation != after.Generation || before.UID != after.UID || before.Status.Requeue != after.Status.Requeue ||
		!maps.Equal(before.Annotations, after.Annotations) || len(after.Finalizers) < len(before.Finalizers)
	if changed && r.attends(after) || r.attends(before) != r.attends(after) {
		q.Add(requestFor(after))
	}
}

func onSecretDeleted(_ context.Context, e event.DeleteEvent, q queue) {
	request := requestFor(e.Object)
	if name, mayBeOutputs := strings.CutSuffix(request.Name, outputsSuffix); mayBeOutputs {
		request.Name = name
		q.Add(request)
	}
}
