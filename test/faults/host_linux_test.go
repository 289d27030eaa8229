package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

const (
	patience = 3 * time.Minute
	tick     = 5 * time.Millisecond
)

// Two chains, so that a fault finds objects made, in the making and not begun.
const module = testprovider.Require + `
variable "generation" { default = "1" }
resource "tally_object" "a" {
  name       = "a"
  generation = var.generation
}
resource "tally_object" "b" {
  name       = "b"
  generation = tally_object.a.id
}
resource "tally_object" "c" {
  for_each = toset(["c"])
  name     = each.key
}
resource "tally_object" "d" {
  name       = "d"
  generation = "${tally_object.b.id} ${tally_object.c["c"].id}"
}
`

var addresses = map[string]string{"a": "tally_object.a", "b": "tally_object.b", "c": `tally_object.c["c"]`, "d": "tally_object.d"}

// TestMain lets the test binary be a host process that can be killed.
func TestMain(m *testing.M) {
	tfsafe.Main()
	if encoded := os.Getenv("FAULTRUN_JOB"); encoded != "" {
		var j job
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		if json.Unmarshal([]byte(encoded), &j) != nil || j.run(ctx) != nil {
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// program is the kind of caller.
type program int

const (
	// wired keeps the receipt in a status, and knows which machines are gone.
	wired program = iota
	// shortest is the README's, which gives tfsafe nothing but the module and the backend.
	shortest
	// local is like the command line with its default backend. It is the shortest program, and keeps its machine.
	local
	// plain uses terraform-exec as its users do, in place of tfsafe.
	plain
)

// job is one reconcile.
type job struct {
	Program program
	Binary  testenv.Binary
	// Dir also names the machine. Any other is gone.
	Dir     string
	Mirrors []string
	Backend backend.Config
	Cloud   testprovider.Cloud
	// Module takes a generation. Env is for its providers.
	Module, Generation string
	Env                map[string]string
	// Stash is a directory, or empty for none.
	Stash string
	// StateFile is empty unless the state is local.
	StateFile string
	Accept    []string
	// Status is the file that stands for an object's status field.
	Status string
	// Grace is for the wired program's run. Without it, a cancel stops the providers at once.
	Grace time.Duration
}

func newJob(t *testing.T, binary testenv.Binary) (job, *stateserver.Server) {
	server, config := et.GitLab(t)
	cloud := testprovider.NewCloud(t)
	// Killed plugins leave their sockets, whose paths must be shorter than the test's own directory allows.
	sockets, err := os.MkdirTemp("", "sockets")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	env := cloud.Env()
	env["TMPDIR"] = sockets
	return job{
		Binary: binary, Dir: et.Dir(t), Mirrors: []string{testprovider.Mirror(t)}, Backend: config,
		Cloud: cloud, Env: env, Module: module, Generation: "1", Status: filepath.Join(t.TempDir(), "status"), Grace: patience,
	}, server
}

// withLocalState returns the job of the program local.
func (j job) withLocalState(t *testing.T) job {
	j.Program = local
	j.StateFile = filepath.Join(t.TempDir(), "terraform.tfstate")
	j.Backend = backend.Local(j.StateFile)
	return j
}

// tear leaves that part of the local state, as a kill in the midst of a write does.
func (j job) tear(part float64) error {
	info, err := os.Stat(j.StateFile)
	if err != nil {
		return err
	}
	return os.Truncate(j.StateFile, int64(part*float64(info.Size())))
}

func (j job) config(grace time.Duration) tfsafe.Config {
	config := tfsafe.Config{
		Dir:     j.Dir,
		Install: install.Config{Product: install.Product(j.Binary.Product), Version: j.Binary.Version, From: j.Binary.Path, ProviderMirrors: j.Mirrors, Offline: true},
	}
	if j.Program == wired {
		config.Grace = grace
		config.Gateway = tfsafe.Always
		config.Machine = j.Dir
		config.MachineGone = func(_ context.Context, machine string) (bool, error) { return machine != j.Dir, nil }
	}
	return config
}

func (j job) engine(grace time.Duration) (*tfsafe.Engine, error) { return tfsafe.New(j.config(grace)) }

func (j job) deployment() tfsafe.Deployment {
	d := tfsafe.Deployment{
		ID: "faults", Files: et.MainTF(j.Module), Backend: j.Backend, Env: j.Env, Accept: j.Accept,
		Vars: map[string]any{"generation": j.Generation},
	}
	if j.Program == wired {
		receipt, _ := os.ReadFile(j.Status) // At first there is none.
		d.Receipt = string(receipt)
		d.Checkpoint = j.store
	}
	if j.Stash != "" {
		d.Stash = tfsafe.DirStash(j.Stash)
	}
	return d
}

func (j job) store(_ context.Context, receipt string) error {
	return atomicfile.Write(j.Status, []byte(receipt), 0o600)
}

func (j job) run(ctx context.Context) error {
	if j.Program == plain {
		return j.runPlain(ctx)
	}
	engine, err := j.engine(j.Grace)
	if err != nil {
		return err
	}
	result, err := engine.Deploy(ctx, j.deployment())
	if storeErr := j.store(ctx, result.Receipt); storeErr != nil {
		return storeErr
	}
	return err
}

func (j job) runPlain(ctx context.Context) error {
	work := filepath.Join(j.Dir, "plain")
	block, _ := json.Marshal(map[string]any{"terraform": map[string]any{"backend": map[string]any{"http": j.Backend.Settings}}})
	if err := os.MkdirAll(work, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{"main.tf": []byte(module), "backend.tf.json": block, "cli.tfrc": nil} {
		if err := os.WriteFile(filepath.Join(work, name), content, 0o600); err != nil {
			return err
		}
	}
	tf, err := tfexec.NewTerraform(work, j.Binary.Path)
	if err != nil {
		return err
	}
	env := maps.Clone(j.Env)
	env["CHECKPOINT_DISABLE"], env["TF_CLI_CONFIG_FILE"] = "1", filepath.Join(work, "cli.tfrc")
	if err := tf.SetEnv(env); err != nil {
		return err
	}
	if err := tf.Init(ctx, tfexec.PluginDir(j.Mirrors[0])); err != nil {
		return err
	}
	return tf.Apply(ctx, tfexec.Var("generation="+j.Generation))
}

// host is a process that runs a job.
type host struct {
	*os.Process
	cmd    *exec.Cmd
	exited chan struct{}
}

func (j job) start(t *testing.T) host {
	encoded, err := json.Marshal(j)
	require.NoError(t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "FAULTRUN_JOB="+string(encoded))
	require.NoError(t, cmd.Start())
	h := host{cmd.Process, cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // many are killed
		close(h.exited)
	}()
	t.Cleanup(func() {
		_ = h.Kill()
		j.kill(anyProgram)
		<-h.exited
	})
	return h
}

func isTerraform(name string) bool { return name == "terraform" || name == "tofu" }
func isProvider(name string) bool  { return strings.HasPrefix(name, "terraform-provider-") }
func anyProgram(string) bool       { return true }

// processes lists those that this job has started: only they know its cloud.
func (j job) processes(match func(program string) bool) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		environ, _ := os.ReadFile(path + "/environ")
		if !bytes.Contains(environ, []byte("TALLY_DIR="+string(j.Cloud)+"\x00")) {
			continue
		}
		cmdline, _ := os.ReadFile(path + "/cmdline")
		if program, _, _ := strings.Cut(string(cmdline), "\x00"); match(filepath.Base(program)) {
			pid, _ := strconv.Atoi(filepath.Base(path))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (j job) kill(match func(program string) bool) (found bool) {
	for _, pid := range j.processes(match) {
		found = syscall.Kill(pid, syscall.SIGKILL) == nil || found
	}
	return found
}

// killAll stops the host first, so that it sees nothing die. It reports whether Terraform was running.
func (j job) killAll(h host) bool {
	_ = h.Signal(syscall.SIGSTOP)
	for _, pid := range j.processes(anyProgram) {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	found := j.kill(isTerraform)
	j.kill(anyProgram)
	_ = h.Kill()
	return found
}

func (j job) awaitObject(t *testing.T, name string) {
	require.Eventually(t, func() bool { return len(j.Cloud.IDs(name)) > 0 }, patience, tick)
}

// untracked lists the objects that exist and that the state does not have.
func (j job) untracked(server *stateserver.Server) (ids []string) {
	state := server.State(et.StateName)
	if j.StateFile != "" {
		state, _ = os.ReadFile(j.StateFile) // Without it, no object is tracked.
	}
	for _, id := range j.Cloud.IDs("*") {
		if !bytes.Contains(state, []byte(`"id": "`+id+`"`)) && !bytes.Contains(state, []byte(`"id":"`+id+`"`)) {
			ids = append(ids, id)
		}
	}
	return ids
}
