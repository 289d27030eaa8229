package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// testPod is a pod on a node of its own. The test plays the kubelet.
type testPod struct {
	tfsafe.Pod
	t      *testing.T
	server *testservers.Kubernetes
}

const nodeLeases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"

func newPod(t *testing.T, server *testservers.Kubernetes, namespace, name string) testPod {
	p := testPod{tfsafe.Pod{Namespace: namespace, Name: name, Container: "main", Kubeconfig: server.Kubeconfig}, t, server}
	for _, objects := range []string{"/api/v1/nodes", nodeLeases} {
		server.Do(t, http.MethodPost, objects, fmt.Sprintf(`{"metadata": {"name": %q}}`, p.node()))
	}
	p.create()
	return p
}

func (p testPod) node() string     { return p.Namespace + "-" + p.Name }
func (p testPod) nodePath() string { return "/api/v1/nodes/" + p.node() }
func (p testPod) path() string     { return "/api/v1/namespaces/" + p.Namespace + "/pods/" + p.Name }
func (p testPod) forceDelete() {
	p.server.Do(p.t, http.MethodDelete, p.path()+"?gracePeriodSeconds=0", "")
}

func (p testPod) create() {
	p.server.Do(p.t, http.MethodPost, "/api/v1/namespaces/"+p.Namespace+"/pods", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"nodeName": %q,
		"terminationGracePeriodSeconds": 600, "containers": [{"name": "main", "image": "any"}, {"name": "sidecar", "image": "any"}]}}`, p.Name, p.node()))
}

func (p testPod) enter(config *tfsafe.Config) {
	require.NoError(p.t, config.InPod(p.t.Context(), p.Pod))
}

func (p testPod) machine() string {
	var config tfsafe.Config
	p.enter(&config)
	return config.Machine
}

func (p testPod) set(object, field, format string, args ...any) {
	require.NoError(p.t, p.server.TryPatch(object, fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, field, fmt.Sprintf(format, args...))))
}

func gonePods(t *testing.T, server *testservers.Kubernetes) {
	namespace := server.Namespace(t)
	asking := newPod(t, server, namespace, "asking")
	var config tfsafe.Config
	asking.enter(&config)
	gone := func(machine string) bool {
		answer, err := config.MachineGone(t.Context(), machine)
		require.NoError(t, err)
		return answer
	}
	now := time.Now().UTC()
	at := func(minutes time.Duration) string {
		return now.Add(minutes * time.Minute).Format("2006-01-02T15:04:05.000000Z")
	}

	foreign := newPod(t, server, server.Namespace(t), "foreign")
	for _, machine := range []string{config.Machine, "", "laptop", "null", "asking", foreign.machine()} {
		assert.False(t, gone(machine), machine)
	}

	restarted := newPod(t, server, namespace, "restarted")
	first := restarted.machine()
	restarted.Container = ""
	unnamed := restarted.machine()
	report := func(main, sidecar time.Duration) {
		restarted.set(restarted.path()+"/status", "/status/containerStatuses", `[{"name": "main", "state": {"running": {"startedAt": %q}}},
			{"name": "sidecar", "state": {"running": {"startedAt": %q}}}]`, at(main), at(sidecar))
	}
	report(-1, 60)
	assert.False(t, gone(first), "only the sidecar has restarted")
	assert.False(t, gone(unnamed))
	report(60, 60)
	assert.True(t, gone(first))
	assert.True(t, gone(unnamed))

	cutOff := newPod(t, server, namespace, "cut-off")
	machine := cutOff.machine()
	heartbeat := func(minutes time.Duration) {
		cutOff.set(nodeLeases+"/"+cutOff.node(), "/spec/renewTime", "%q", at(minutes))
	}
	ready := func(status string, since time.Duration) {
		cutOff.set(cutOff.nodePath()+"/status", "/status/conditions", `[{"type": "Ready", "status": %q, "lastTransitionTime": %q}]`, status, at(since))
	}
	ready("True", -100)
	heartbeat(0)
	cutOff.set(cutOff.path()+"/status", "/status/phase", `"Failed"`)
	assert.False(t, gone(machine), "the phase is no word of the kubelet's")
	cutOff.forceDelete()
	assert.False(t, gone(machine), "the node only looks ready")
	cutOff.create()
	heartbeat(20)
	assert.False(t, gone(machine), "the name is back, and the kubelet has only just heard")
	ready("Unknown", 21)
	heartbeat(40)
	assert.False(t, gone(machine), "the node is cut off again")
	ready("True", 40)
	heartbeat(50)
	assert.False(t, gone(machine), "the pod is still in its grace period")
	heartbeat(52)
	assert.True(t, gone(machine))
	assert.False(t, gone(cutOff.machine()), "this is the new pod of that name")

	fenced := newPod(t, server, namespace, "fenced")
	machine = fenced.machine()
	fenced.forceDelete()
	assert.False(t, gone(machine))
	fenced.set(fenced.nodePath(), "/spec/taints", `[{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]`)
	assert.True(t, gone(machine))

	admin, err := os.ReadFile(server.Kubeconfig)
	require.NoError(t, err)
	dir := testenv.Dir(t, map[string]string{"config": string(admin)})
	asking.Kubeconfig = filepath.Join(dir, "config")
	asking.enter(&config)
	testenv.WriteFiles(t, dir, map[string]string{"config": strings.ReplaceAll(string(admin), server.Token, server.UserToken)})
	answer, err := config.MachineGone(t.Context(), machine)
	assert.False(t, answer)
	assert.ErrorContains(t, err, "forbidden")
	et.RequireReason(t, tfsafe.ErrInvalid, config.InPod(t.Context(), asking.Pod))
	et.RequireReason(t, tfsafe.ErrInvalid, config.InPod(t.Context(), fenced.Pod))
}
