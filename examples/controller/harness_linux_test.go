package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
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
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	// kubeconfig has only the permissions in rbac.yaml.
	kubeconfig string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{Kubernetes: testservers.StartKubernetes(t), cloud: testprovider.NewCloud(t), kubeconfig: filepath.Join(t.TempDir(), "config")}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	scheme, err := newScheme()
	require.NoError(t, err)
	c.Client, err = client.New(config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	for _, name := range []string{"crd", "rbac", "manager", "sample"} {
		c.apply(t, filepath.Join("config", name+".yaml"))
	}
	admin, err := os.ReadFile(c.Kubeconfig)
	require.NoError(t, err)
	require.Contains(t, string(admin), c.Token)
	require.NoError(t, os.WriteFile(c.kubeconfig, bytes.ReplaceAll(admin, []byte(c.Token), []byte(c.UserToken)), 0o600))
	return c
}

// apply creates a file's objects, with the test's user in place of the service account.
func (c *cluster) apply(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	text := strings.ReplaceAll(string(data), "{kind: ServiceAccount, name: controller, namespace: tfsafe}", "{kind: User, name: user}")
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return
		}
		eventually(t, func(collect *assert.CollectT) { // a new CRD takes a moment
			assert.NoError(collect, c.Create(t.Context(), object.DeepCopy(), client.FieldValidation("Strict")))
		})
	}
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, tick)
}

// pod is a controller process, with a host name of its own and an empty disk. No kubelet runs
// it, so the test keeps its Pod object.
type pod struct {
	*exec.Cmd
	cluster                  *cluster
	name, shard, dir, health string
}

func (c *cluster) startPod(t *testing.T, shard string, interval time.Duration) pod {
	binary := testenv.Terraform(t)
	p := pod{cluster: c, name: "controller-" + strings.ToLower(rand.Text()), shard: shard, dir: enginetest.Dir(t), health: freeAddress(t)}
	// As the init container does.
	_, err := enginetest.New(t, binary).Install(t.Context(), tfsafe.Deployment{})
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), p.object()))
	p.Cmd = exec.Command(os.Args[0], "--kubeconfig", c.kubeconfig, "--dir", p.dir, "--shard", shard, "--pod-prefix", "controller-",
		"--terraform-version", binary.Version, "--provider-mirror", testprovider.Mirror(t), "--inherit-env", "TALLY_DIR",
		"--interval", interval.String(), "--metrics-address", "0", "--health-address", p.health, "--concurrency", fmt.Sprint(concurrency))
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
func socketDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "pod")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p pod) object() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tfsafe", Name: p.name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: containerName, Image: "tfsafe-controller"}}},
	}
}

// replace kills the pod with its disk, and starts another. That need not wait for the leader's Lease to run out.
func (p pod) replace(t *testing.T, interval time.Duration) pod {
	p.killAll()
	require.NoError(t, os.RemoveAll(p.dir))
	require.NoError(t, p.cluster.Delete(t.Context(), p.object()))
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "tfsafe", Name: "tfsafe-controller-" + p.shard}}
	require.NoError(t, client.IgnoreNotFound(p.cluster.Delete(t.Context(), lease)))
	return p.cluster.startPod(t, p.shard, interval)
}

func (p pod) terminate(t *testing.T) {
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
