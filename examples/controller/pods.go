package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/exec"
)

// containerName is the controller's, in its pod.
const containerName = "controller"

// pods tells which of the controller's own processes have ended. A pod's name is its host name.
type pods struct {
	client    client.Client
	namespace string
	// prefix begins the names of the controller's pods. Any other host may be a person's.
	prefix string
	// self is this pod's name.
	self string
}

func (p pods) includes(host string) bool { return p.prefix != "" && strings.HasPrefix(host, p.prefix) }

// machineName is for Config.Machine. The time tells apart the containers that one pod has had.
func machineName(host string, started time.Time) string {
	return host + "@" + started.UTC().Format(time.RFC3339Nano)
}

// machineIsGone is for Config.MachineGone, which frees the lock of an apply.
func (p pods) machineIsGone(ctx context.Context, machine string) (bool, error) {
	host, text, _ := strings.Cut(machine, "@")
	started, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return false, nil //nolint:nilerr // it is not a name of the controller's
	}
	return p.endedSince(ctx, host, started)
}

// holderIsGone is for the locks of plans, which tfsafe does not note. It relies on host names
// being unique, which tfsafe cannot assume.
func (p pods) holderIsGone(ctx context.Context, lock *exec.LockError) bool {
	host := lock.Who[strings.LastIndexByte(lock.Who, '@')+1:]
	if host == p.self { // as after Terraform alone ran out of memory. Unlock waits for any call that is under way here.
		return p.includes(host)
	}
	gone, _ := p.endedSince(ctx, host, lock.Created) // the next try asks again
	return gone && !lock.Created.IsZero()
}

// endedSince reports whether the container that ran on that host at that time has ended.
func (p pods) endedSince(ctx context.Context, host string, alive time.Time) (bool, error) {
	if !p.includes(host) {
		return false, nil
	}
	var pod corev1.Pod
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: host}, &pod); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	endedLater := func(state corev1.ContainerState) bool {
		return state.Terminated != nil && state.Terminated.FinishedAt.After(alive) || state.Running != nil && state.Running.StartedAt.After(alive)
	}
	return pod.Status.Phase == corev1.PodFailed || slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == containerName && (endedLater(c.State) || endedLater(c.LastTerminationState))
	}), nil
}

// lockIn returns the lock that an error names by its ID, or nil.
func lockIn(err error) *exec.LockError {
	if lock, ok := errors.AsType[*exec.LockError](err); ok && lock.ID != "" {
		return lock
	}
	return nil
}
