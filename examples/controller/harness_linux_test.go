package main

import (
	"bytes"
	"errors"
	"io"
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
	patience = 4 * time.Minute
	tick     = 200 * time.Millisecond
)

// TestMain lets the test binary be the controller.
func TestMain(m *testing.M) {
	tfsafe.Main()
	if os.Getenv("BE_THE_CONTROLLER") != "" {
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

// pod is a controller process, which starts with an empty disk.
type pod struct {
	*exec.Cmd
	dir string
}

func (c *cluster) startPod(t *testing.T, shard string, interval time.Duration) pod {
	binary, dir := testenv.Terraform(t), enginetest.Dir(t)
	// As the init container does.
	_, err := enginetest.New(t, binary).Install(t.Context(), tfsafe.Deployment{})
	require.NoError(t, err)
	p := pod{dir: dir, Cmd: exec.Command(os.Args[0], "--kubeconfig", c.kubeconfig, "--dir", dir, "--shard", shard,
		"--terraform-version", binary.Version, "--provider-mirror", testprovider.Mirror(t), "--inherit-env", "TALLY_DIR",
		"--interval", interval.String(), "--metrics-address", "0", "--concurrency", "2")}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	p.Env, p.Stderr = append(os.Environ(), "BE_THE_CONTROLLER=1", "TALLY_DIR="+string(c.cloud)), log
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		p.killAll()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of shard %q ends with:\n%s", shard, text[max(0, len(text)-6000):])
		}
		assert.NoError(t, log.Close())
	})
	return p
}

func (p pod) terminate(t *testing.T) {
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
	assert.Empty(t, p.children())
}

// killAll ends the pod as a node would: all at once, so that none can react.
func (p pod) killAll() {
	_ = p.Process.Signal(syscall.SIGSTOP)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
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
