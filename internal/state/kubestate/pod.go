package kubestate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
)

const (
	outOfService = "node.kubernetes.io/out-of-service"
	// kubeletDelay allows for a kubelet that is in touch again, and has yet to renew its watch of the pods.
	kubeletDelay = time.Minute
)

// Pod has the fields of the root package's, which documents them.
type Pod struct{ Namespace, Name, Container, Kubeconfig string }

// machine is a process in a pod. Its name has all that it takes to judge it once the pod's object is gone.
type machine struct {
	Pod       string `json:"pod"`
	UID       string `json:"uid"`
	Container string `json:"container,omitempty"`
	// Namespace is a UID, which also tells one cluster from another.
	Namespace    string `json:"namespace"`
	Node         string `json:"node"`
	GraceSeconds int64  `json:"grace"`
	// Alive is a moment at which the process ran, by its node's clock.
	Alive time.Time `json:"alive"`
}

// Pods tells which processes in the pods of one namespace have ended for good. It is safe for concurrent use.
type Pods struct {
	config    Config
	namespace string
	self      machine

	mu sync.Mutex
	// missing is by the UIDs of the pods that have been found deleted.
	missing map[string]heartbeats
}

// heartbeats are two renewals of a node's Lease. before was the last when a pod was found
// deleted, and after is the first that has been seen since, or zero.
type heartbeats struct{ before, after time.Time }

// FindPod looks up the pod that this process runs in, and tries each right that Gone needs.
func FindPod(ctx context.Context, in Pod) (*Pods, error) {
	host, _ := os.Hostname() // An empty name is refused below.
	ownNamespace, _ := os.ReadFile(filepath.Join(serviceAccountDir, "namespace"))
	name := cmp.Or(in.Name, host)
	p := &Pods{namespace: cmp.Or(in.Namespace, strings.TrimSpace(string(ownNamespace))), missing: map[string]heartbeats{}}
	if name == "" || p.namespace == "" {
		return nil, fault.Invalid.Errorf("this is no pod with a service account: give the pod's Namespace and Name, and a Kubeconfig")
	}
	var err error
	if p.config, err = loginWith(in.Kubeconfig); err != nil {
		return nil, err
	}
	p.self, err = p.describe(ctx, name, in.Container)
	switch {
	case errors.Is(err, errNotFound):
		return nil, fault.Invalid.Errorf("the cluster has no pod %s/%s: give the Namespace and the Name of the one that this process runs in", p.namespace, name)
	case errors.Is(err, ErrForbidden):
		return nil, fault.Invalid.Errorf("the login needs to get pods, their namespace, nodes, and the Leases in kube-node-lease: %s", err.Error())
	case err != nil:
		return nil, err
	}
	return p, nil
}

// loginWith leaves out the variables that steer Terraform's backend, whose cluster may be another.
func loginWith(kubeconfig string) (Config, error) {
	env := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "KUBE_") {
			env[name] = value
		}
	}
	settings := map[string]any{"in_cluster_config": kubeconfig == "", "config_path": kubeconfig}
	at, err := location.Resolve(location.Request{Type: "kubernetes", Settings: settings, Env: env})
	return Config{Location: at, Env: env}, err
}

func (p *Pods) describe(ctx context.Context, name, container string) (machine, error) {
	var own pod
	if err := p.get(ctx, p.podPath(name), &own); err != nil {
		return machine{}, err
	}
	if own.Spec.NodeName == "" || len(own.containers(container)) == 0 {
		return machine{}, fault.Invalid.Errorf("the pod %s is on no node, or has no container %q: name those that this process runs in", name, container)
	}
	var namespace struct{ Metadata struct{ UID string } }
	if err := p.get(ctx, "/api/v1/namespaces/"+url.PathEscape(p.namespace), &namespace); err != nil {
		return machine{}, err
	}
	for _, path := range []string{nodePath(own.Spec.NodeName), nodeLeasePath(own.Spec.NodeName)} {
		if err := ignoreNotFound(p.get(ctx, path, nil)); err != nil {
			return machine{}, err
		}
	}
	return machine{
		Pod: name, UID: own.Metadata.UID, Container: container, Namespace: namespace.Metadata.UID,
		Node: own.Spec.NodeName, GraceSeconds: own.Spec.TerminationGracePeriodSeconds, Alive: time.Now().UTC(),
	}, nil
}

// Machine returns this process's name.
func (p *Pods) Machine() string {
	name, _ := json.Marshal(p.self) // Strings, a number and the present time cannot fail.
	return string(name)
}

// Gone says yes only on proof. It says no to a name that no Pods of this namespace has made.
func (p *Pods) Gone(ctx context.Context, name string) (bool, error) {
	var m machine
	isPod := json.Unmarshal([]byte(name), &m) == nil
	if !isPod || m.Namespace != p.self.Namespace || name == p.Machine() {
		return false, nil
	}
	var found pod
	if err := ignoreNotFound(p.get(ctx, p.podPath(m.Pod), &found)); err != nil {
		return false, err
	}
	if found.Metadata.UID == m.UID {
		return found.hasEnded(m), nil
	}
	return p.nodeIsRidOf(ctx, m)
}

// nodeIsRidOf is for a pod whose object is gone. That proves nothing, since it may have been deleted by force.
func (p *Pods) nodeIsRidOf(ctx context.Context, m machine) (bool, error) {
	var n node
	err := p.get(ctx, nodePath(m.Node), &n)
	if errors.Is(err, errNotFound) || n.isOutOfService() {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	var lease struct{ Spec struct{ RenewTime time.Time } }
	if err := p.get(ctx, nodeLeasePath(m.Node), &lease); err != nil {
		return false, ignoreNotFound(err)
	}
	renewed := lease.Spec.RenewTime
	told, inTouch := p.firstHeartbeat(m.UID, renewed)
	readySince, ready := n.readySince()
	if !inTouch || !ready {
		return false, nil
	}
	enough := time.Duration(m.GraceSeconds)*time.Second + kubeletDelay
	return renewed.Sub(told) >= enough && renewed.Sub(readySince) >= enough, nil
}

// firstHeartbeat returns the first renewal that is known to be later than the pod's deletion. It compares
// only times from the node's own clock.
func (p *Pods) firstHeartbeat(uid string, renewed time.Time) (_ time.Time, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen, known := p.missing[uid]
	if !known {
		seen.before = renewed
	}
	if seen.after.IsZero() && renewed.After(seen.before) {
		seen.after = renewed
	}
	p.missing[uid] = seen
	return seen.after, !seen.after.IsZero()
}

// get logs in anew, since a service account's token is rotated.
func (p *Pods) get(ctx context.Context, path string, reply any) error {
	client, err := dial(ctx, p.config)
	if err != nil {
		return fmt.Errorf("logging in to the pod's cluster: %w", err)
	}
	return client.do(ctx, http.MethodGet, path, nil, reply)
}

func (p *Pods) podPath(name string) string {
	return "/api/v1/namespaces/" + url.PathEscape(p.namespace) + "/pods/" + url.PathEscape(name)
}

func nodePath(name string) string { return "/api/v1/nodes/" + url.PathEscape(name) }

func nodeLeasePath(name string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/" + url.PathEscape(name)
}

type pod struct {
	Metadata struct{ UID string }
	Spec     struct {
		NodeName                      string
		TerminationGracePeriodSeconds int64
		InitContainers, Containers    []struct{ Name string }
	}
	Status struct{ InitContainerStatuses, ContainerStatuses []containerStatus }
}

type containerStatus struct {
	Name             string
	State, LastState containerState
}

type containerState struct {
	Running    struct{ StartedAt time.Time }
	Terminated struct{ FinishedAt time.Time }
}

// containers returns those that a process may run in, which is all unless one is named.
func (p pod) containers(named string) (names []string) {
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if named == "" || container.Name == named {
			names = append(names, container.Name)
		}
	}
	return names
}

// hasEnded goes by the containers, which only the kubelet reports on. The pod's phase is also set from afar.
func (p pod) hasEnded(m machine) bool {
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	names := p.containers(m.Container)
	for _, name := range names {
		i := slices.IndexFunc(statuses, func(status containerStatus) bool { return status.Name == name })
		if i < 0 || !statuses[i].State.changedAfter(m.Alive) && !statuses[i].LastState.changedAfter(m.Alive) {
			return false
		}
	}
	return len(names) > 0
}

// changedAfter compares with the process's time, since a status can be that of an earlier container.
func (s containerState) changedAfter(alive time.Time) bool {
	return s.Terminated.FinishedAt.After(alive) || s.Running.StartedAt.After(alive)
}

type taint struct{ Key string }

type node struct {
	Spec   struct{ Taints []taint }
	Status struct {
		Conditions []struct {
			Type, Status       string
			LastTransitionTime time.Time
		}
	}
}

func (n node) isOutOfService() bool { return slices.Contains(n.Spec.Taints, taint{outOfService}) }

func (n node) readySince() (_ time.Time, ready bool) {
	for _, condition := range n.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.LastTransitionTime, condition.Status == "True"
		}
	}
	return time.Time{}, false
}
