package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// vacancy is how long a shard's Lease must have gone without renewal. It allows for a restart.
const vacancy = 2 * time.Minute

const noController = "NoController"

func (r *reconciler) attends(object client.Object) bool {
	return object.GetLabels()[shardLabel] == r.shard
}

// inShard and outsideShard return label selectors.
func inShard(shard string) string {
	if shard == "" {
		return "!" + shardLabel
	}
	return shardLabel + "=" + shard
}

func outsideShard(shard string) string {
	if shard == "" {
		return shardLabel
	}
	return shardLabel + "!=" + shard
}

// list asks the API server for the objects of the watched namespaces.
func (r *reconciler) list(ctx context.Context, selector string) (objects []TerraformDeployment, err error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	namespaces := r.watched
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		var list TerraformDeploymentList
		if err := r.client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: parsed}); err != nil {
			return nil, err
		}
		objects = append(objects, list.Items...)
	}
	return objects, nil
}

func (r *reconciler) lookAfterOtherShards(ctx context.Context) error {
	objects, err := r.list(ctx, outsideShard(r.shard))
	if err != nil {
		return err
	}
	return r.markUnattended(ctx, objects...)
}

// markUnattended stalls those objects whose shard has no controller to say so, also those that have never had one.
func (r *reconciler) markUnattended(ctx context.Context, objects ...TerraformDeployment) error {
	byShard := map[string][]TerraformDeployment{}
	for _, object := range objects {
		condition := meta.FindStatusCondition(object.Status.Conditions, ready)
		marked := condition != nil && condition.Reason == noController
		// A new object may have come together with its shard's controller, which is still starting.
		early := !meta.IsStatusConditionTrue(object.Status.Conditions, ready) && time.Since(object.CreationTimestamp.Time) < vacancy
		if !marked && !early {
			shard := object.Labels[shardLabel]
			byShard[shard] = append(byShard[shard], object)
		}
	}
	for shard, objects := range byShard {
		lease := leaseOf(r.namespace, shard)
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(lease), lease); client.IgnoreNotFound(err) != nil {
			return err
		}
		if renewed := lease.Spec.RenewTime; renewed != nil && time.Since(renewed.Time) < vacancy {
			continue
		}
		message := fmt.Sprintf("no controller runs with --shard=%q: start one, or change the label %s", shard, shardLabel)
		for _, object := range objects {
			err := r.editStatus(ctx, &object, func(status *Status) {
				status.set(&object, standing{metav1.ConditionUnknown, stalled, noController, message})
				status.askForReconcile() // A controller may be starting just now.
			})
			if client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
