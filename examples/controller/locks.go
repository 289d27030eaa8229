package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
)

// tfsafe frees the lock of a dead apply by itself. That of a plan tells only its host's name,
// so each process signs an object's status before it works on the state.

const (
	// containerName is the controller's, in its pod.
	containerName = "controller"
	maxMachines   = 4
)

// enterPod returns this process's signature. That is blank outside a pod, where a host's name need not be unique.
func enterPod(ctx context.Context, config *tfsafe.Config, prefix string, pod tfsafe.Pod) (Machine, error) {
	host, err := os.Hostname()
	if err != nil || prefix == "" || !strings.HasPrefix(host, prefix) {
		return Machine{}, err
	}
	err = config.InPod(ctx, pod)
	if errors.Is(err, tfsafe.ErrInvalid) {
		config.Logger.Error("the locks of dead pods will need a person", "error", err)
		return Machine{Host: host, Name: host}, nil
	}
	return Machine{Host: host, Name: config.Machine}, err
}

func (r *reconciler) sign(ctx context.Context, object *TerraformDeployment) error {
	if r.self == (Machine{}) || slices.Contains(object.Status.Machines, r.self) {
		return nil
	}
	latest := &TerraformDeployment{}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(object), latest); err != nil {
			return err
		}
		before := latest.deepCopy()
		machines := append(latest.Status.Machines, r.self)
		latest.Status.Machines = machines[max(0, len(machines)-maxMachines):]
		return r.client.Status().Patch(ctx, latest, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err == nil {
		object.Status.Machines = latest.Status.Machines
		object.ResourceVersion = latest.ResourceVersion
		object.Finalizers = latest.Finalizers
	}
	return err
}

// method is one of the engine's.
type method func(context.Context, tfsafe.Deployment) (tfsafe.Result, error)

// unlocking calls a method. If that meets a lock which is dead, or which a person
// has asked to have freed, it frees that and calls the method again.
func (r *reconciler) unlocking(ctx context.Context, object *TerraformDeployment, d tfsafe.Deployment, call method) (tfsafe.Result, error) {
	result, err := call(ctx, d)
	lock := lockIn(err)
	if lock == nil || !lock.Left && lock.ID != object.Annotations[unlockAnnotation] && !r.holderIsGone(ctx, object, lock) {
		return result, err
	}
	d.Receipt = cmp.Or(result.Receipt, d.Receipt)
	if err := r.terraform.Unlock(ctx, d, lock.ID); err != nil {
		return result, err
	}
	return call(ctx, d)
}

// holderIsGone reports whether processes have signed from the lock's host, and none of them can still
// be using it. This process cannot, since Unlock waits for any call that is under way here.
func (r *reconciler) holderIsGone(ctx context.Context, object *TerraformDeployment, lock *exec.LockError) bool {
	// The holder may have signed since this reconcile began. If a request fails, the next try asks again.
	latest := &TerraformDeployment{}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(object), latest); client.IgnoreNotFound(err) != nil {
		return false
	}
	host := lock.Who[strings.LastIndexByte(lock.Who, '@')+1:]
	signers := slices.DeleteFunc(append(latest.Status.Machines, r.self), func(m Machine) bool { return m.Host != host })
	mayBeAlive := func(m Machine) bool {
		if m == r.self || r.machineGone == nil {
			return m != r.self
		}
		gone, err := r.machineGone(ctx, m.Name)
		return !gone || err != nil
	}
	return host != "" && len(signers) > 0 && !slices.ContainsFunc(signers, mayBeAlive)
}

// lockIn returns the lock that an error names by its ID, or nil.
func lockIn(err error) *exec.LockError {
	if lock, ok := errors.AsType[*exec.LockError](err); ok && lock.ID != "" {
		return lock
	}
	return nil
}
