package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

const (
	patience    = 4 * time.Minute
	tick        = 200 * time.Millisecond
	concurrency = 2
)

// TestMain lets the test binary be the controller.
func TestMain(m *testing.M) {
	tfsafe.Main()
	if name := os.Getenv("BE_THE_POD"); name != "" {
		if err := syscall.Sethostname([]byte(name)); err != nil {
			panic(err)
		}
		main()
		return
	}
	ctrl.SetLogger(logr.Discard())
	m.Run()
}

// cluster is a real API server with the manifests applied.
type cluster struct {
	*testservers.Kubernetes
	client.Client
	cloud testprovider.Cloud
	// watched limits the pods that are started next to a namespace.
	watched string
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{Kubernetes: testservers.StartKubernetes(t), cloud: testprovider.NewCloud(t)}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	scheme, err := newScheme()
	require.NoError(t, err)
	c.Client, err = client.New(config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "tfsafe"}}))
	for _, name := range []string{"crd", "rbac", "manager", "sample"} {
		c.apply(t, filepath.Join("config", name+".yaml"))
	}
	return c
}

// manifests returns a file's objects, with the test's user in place of the service account.
func manifests(t testing.TB, path string) (objects []*unstructured.Unstructured) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	text := strings.ReplaceAll(string(data), "{kind: ServiceAccount, name: controller, namespace: tfsafe}", "{kind: User, name: user}")
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects = append(objects, object)
	}
}

func (c *cluster) apply(t testing.TB, path string) {
	for _, object := range manifests(t, path) {
		eventually(t, func(collect *assert.CollectT) { // a new CRD takes a moment
			assert.NoError(collect, c.Create(t.Context(), object.DeepCopy(), client.FieldValidation("Strict")))
		})
	}
}

func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, tick)
}

// pod is a controller process, with a host name of its own and an empty disk. No kubelet runs
// it, so the test keeps its Pod and Node objects.
type pod struct {
	*exec.Cmd
	cluster                           *cluster
	network                           *network
	name, shard, dir, health, metrics string
	interval                          time.Duration
}

func (c *cluster) startPod(t testing.TB, shard string, interval time.Duration) pod {
	p := pod{cluster: c, network: c.newNetwork(t), name: "controller-" + strings.ToLower(rand.Text()), shard: shard, dir: enginetest.Dir(t), interval: interval}
	// As the init container does.
	_, err := enginetest.New(t, testenv.Terraform(t)).Install(t.Context(), tfsafe.Deployment{})
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), p.node()))
	require.NoError(t, c.Create(t.Context(), p.object()))
	return p.startContainer(t)
}

func (p pod) startContainer(t testing.TB) pod {
	c := p.cluster
	p.health = freeAddress(t)
	p.metrics = freeAddress(t)
	p.Cmd = exec.Command(os.Args[0], "--kubeconfig", p.network.kubeconfig, "--dir", p.dir, "--shard", p.shard, "--pod-prefix", "controller-",
		"--terraform-version", testenv.Terraform(t).Version, "--provider-mirror", testprovider.Mirror(t), "--inherit-env", "TALLY_DIR",
		"--interval", p.interval.String(), "--metrics-address", p.metrics, "--health-address", p.health, "--concurrency", fmt.Sprint(concurrency))
	if c.watched != "" {
		p.Args = append(p.Args, "--watch-namespace", c.watched)
	}
	p.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	p.Env, p.Stderr = append(os.Environ(), "BE_THE_POD="+p.name, "TALLY_DIR="+string(c.cloud), "TMPDIR="+socketDir(t)), log
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		p.killAll()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of %s ends with:\n%s", p.name, text[max(0, len(text)-3000):])
		}
		assert.NoError(t, log.Close())
	})
	return p
}

// socketDir has a shorter path than t.TempDir.
func socketDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "pod")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p pod) object() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tfsafe", Name: p.name},
		Spec:       corev1.PodSpec{NodeName: p.name, Containers: []corev1.Container{{Name: containerName, Image: "tfsafe-controller"}}},
	}
}

func (p pod) node() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name}} }

// replace loses the pod with its node and its disk, and starts another.
func (p pod) replace(t *testing.T) pod {
	p.killAll()
	require.NoError(t, os.RemoveAll(p.dir))
	require.NoError(t, p.cluster.Delete(t.Context(), p.object(), client.GracePeriodSeconds(0)))
	require.NoError(t, p.cluster.Delete(t.Context(), p.node()))
	p.depose(t)
	return p.cluster.startPod(t, p.shard, p.interval)
}

// depose ends the pod's Lease, if it has it, so that the next leader need not wait for that to run out.
func (p pod) depose(t *testing.T) {
	if p.leads(t) {
		release := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"holderIdentity": ""}}`))
		require.NoError(t, p.cluster.Patch(t.Context(), leaseOf("tfsafe", p.shard), release))
	}
}

func (p pod) leads(t testing.TB) bool {
	lease := leaseOf("tfsafe", p.shard)
	assert.NoError(t, client.IgnoreNotFound(p.cluster.Get(t.Context(), client.ObjectKeyFromObject(lease), lease)))
	return lease.Spec.HolderIdentity != nil && strings.HasPrefix(*lease.Spec.HolderIdentity, p.name)
}

func (p pod) scrape(t require.TestingT) string {
	response, err := http.Get("http://" + p.metrics + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

func (p pod) terminate(t testing.TB) {
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
	assert.Empty(t, p.children())
}

// killAll ends the pod as a node would: all at once, so that none can react.
func (p pod) killAll() {
	_ = p.Process.Signal(syscall.SIGSTOP)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGKILL} { // one may have forked meanwhile
		for _, pid := range p.children() {
			_ = syscall.Kill(pid, signal)
		}
	}
	_, _ = p.Process.Kill(), p.Wait()
}

// children are the processes that were given the pod's own CLI configuration.
func (p pod) children() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		if environ, _ := os.ReadFile(path + "/environ"); bytes.Contains(environ, []byte("TF_CLI_CONFIG_FILE="+p.dir+"/")) {
			pid, _ := strconv.Atoi(filepath.Base(path))
			pids = append(pids, pid)
		}
	}
	return pids
}
