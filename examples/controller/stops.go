package main

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func stopped(why string) error { return &problem{reason: "Stopped", message: why} }

// requireGoAhead is the last word before an apply. Any edit of the spec since the plan counts, and so suspend, planOnly and Orphan do.
func (r *reconciler) requireGoAhead(ctx context.Context, planned *TerraformDeployment) error {
	now := &TerraformDeployment{}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(planned), now); err != nil {
		return err
	}
	if now.UID != planned.UID || now.isDeleted() != planned.isDeleted() || !equality.Semantic.DeepEqual(now.Spec, planned.Spec) {
		return stopped("the object has changed since the plan began")
	}
	if _, leads := r.leadership.current(); !leads || !r.attends(now) {
		return stopped("this pod no longer leads the object's shard")
	}
	orphaned, err := r.isOrphaned(ctx, now)
	if orphaned {
		return stopped("the CustomResourceDefinition is being deleted")
	}
	return err
}

// isOrphaned reports whether an object is deleted, and is to leave its infrastructure. Deleting the
// CustomResourceDefinition deletes every object, but nobody who does that means to destroy everything.
func (r *reconciler) isOrphaned(ctx context.Context, object *TerraformDeployment) (bool, error) {
	if !object.isDeleted() || object.Spec.DeletionPolicy == Orphan {
		return object.isDeleted(), nil
	}
	crd := definition()
	err := r.client.Get(ctx, client.ObjectKeyFromObject(crd), crd)
	if err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	// A definition that was removed by force leaves its objects, marked as deleted, for the next one to find.
	wentWithAnEarlierOne := !object.DeletionTimestamp.After(crd.CreationTimestamp.Time)
	return crd.DeletionTimestamp != nil || wentWithAnEarlierOne, nil
}

func definition() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: "terraformdeployments." + group},
	}
}

// runs are the reconciles under way, so that an edit can stop one. Terraform then stops in order, as on a shutdown.
type runs struct {
	mu      sync.Mutex
	cancels map[client.ObjectKey]context.CancelCauseFunc
}

func (r *runs) begin(ctx context.Context, key client.ObjectKey) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancels == nil {
		r.cancels = map[client.ObjectKey]context.CancelCauseFunc{}
	}
	r.cancels[key] = cancel
	return ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.cancels, key)
		cancel(nil)
	}
}

func (r *runs) has(key client.ObjectKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cancels[key] != nil
}

// heed stops an object's run if this edit asks for that.
func (r *runs) heed(before, after *TerraformDeployment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cancel := r.cancels[client.ObjectKeyFromObject(after)]
	switch {
	case cancel == nil:
	case after.Spec.Suspend && !before.Spec.Suspend:
		cancel(stopped("spec.suspend is set"))
	case before.isDeleted() && after.Spec.DeletionPolicy == Orphan && before.Spec.DeletionPolicy != Orphan:
		cancel(stopped("spec.deletionPolicy is Orphan"))
	}
}
