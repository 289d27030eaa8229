package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/internal/state/kubestate"
)

// Pod says in which Kubernetes pod this process runs. The zero value suits a pod that has one
// container, its service account's token, and its own name as its host name.
type Pod struct {
	// Namespace defaults to the service account's, and Name to the host name.
	Namespace, Name string
	// Container is this process's. Without it, all of the pod's containers must have ended since, init containers too.
	Container string
	// Kubeconfig is a file to log in with, in place of the service account.
	Kubeconfig string
}

// InPod sets Machine and MachineGone for a process in a pod. Call it once, before [New]. It asks the
// cluster, and is [ErrInvalid] if there is no such pod, or if the login may not get that pod, its
// namespace, its node, and the node's Lease in kube-node-lease.
//
// MachineGone then says yes for a process that has called InPod in the same namespace of the same cluster, once:
//   - the kubelet has reported that its container has ended; or
//   - its pod is deleted, and its node is deleted too, or has the taint node.kubernetes.io/out-of-service; or
//   - its pod is deleted, and since this process first saw that, its node has been in touch with the cluster
//     for the pod's grace period and a minute. A pod that is deleted by force runs on until its kubelet ends it.
//
// So delete or taint a node only once it is shut down, as Kubernetes also demands.
func (c *Config) InPod(ctx context.Context, pod Pod) error {
	pods, err := kubestate.FindPod(ctx, kubestate.Pod(pod))
	if err != nil {
		return err
	}
	c.Machine = pods.Machine()
	c.MachineGone = pods.Gone
	return nil
}
