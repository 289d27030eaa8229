package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const jobVariable = "BENCH_JOB"

// TestMain lets the test binary be a host process, whose cost can be read off.
func TestMain(m *testing.M) {
	tfsafe.Main()
	encoded := os.Getenv(jobVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	if err := host(encoded); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// host runs a job, and prints what only the process itself can tell of its cost.
func host(encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	var own ownReport
	var err error
	if j.Flow.isPlain() {
		err = j.repeat(func() error { return j.runPlainly(context.Background()) })
	} else {
		own.Part, err = j.runEngine(context.Background())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.Flow, err)
	}
	own.Peak = statusBytes("self", "VmHWM")
	return json.NewEncoder(os.Stdout).Encode(own)
}

type flow string

const (
	execDeploy        flow = "version, get, init, apply, show"
	execNoChange      flow = "workspace select, plan, state list, output"
	barePlan          flow = "plan"
	engineInstall     flow = "Install, without the deployment's environment"
	engineDeploy      flow = "Deploy"
	engineSettle      flow = "Deploy until the defaults that a first refresh finds are stored, and record an Observe"
	engineNoChange    flow = "Deploy again"
	enginePooled      flow = "Deploy again, after one that has filled the pool"
	engineNotDue      flow = "Deploy again, within MaxAge"
	engineQuick       flow = "Observe within MaxAge"
	enginePooledQuick flow = "Observe within MaxAge, after one that has filled the pool"
)

// isPlain reports whether the flow does without tfsafe.
func (f flow) isPlain() bool { return f == execDeploy || f == execNoChange || f == barePlan }

// job is one flow for one deployment. Dir is the engine's, or else holds the
// working directories.
type job struct {
	Flow                      flow
	Binary                    testenv.Binary
	Dir, Mirror, Source, Name string
	Env                       map[string]string
	// Times is how often the flow runs, if more than once.
	Times int
}

func (j job) with(f flow) job {
	j.Flow = f
	return j
}

func (j job) env() map[string]string {
	env := map[string]string{"HOME": j.Dir}
	maps.Copy(env, j.Env)
	return env
}

func (j job) repeat(once func() error) (err error) {
	for i := 0; i < max(j.Times, 1) && err == nil; i++ {
		err = once()
	}
	return err
}

func (j job) runPlainly(ctx context.Context) error {
	tf, bare, err := j.prepare(ctx)
	if err != nil {
		return err
	}
	switch j.Flow {
	case barePlan:
		return bare("plan", "-detailed-exitcode")
	case execDeploy:
		_, _, err := tf.Version(ctx, true)
		err = errors.Join(err, tf.Get(ctx), tf.Init(ctx), tf.Apply(ctx))
		_, showErr := tf.Show(ctx)
		return errors.Join(err, showErr)
	default:
		err := tf.WorkspaceSelect(ctx, "default")
		changed, planErr := tf.Plan(ctx)
		err = errors.Join(err, planErr, j.expect(changed), bare("state", "list")) // which terraform-exec lacks
		_, outputErr := tf.Output(ctx)
		return errors.Join(err, outputErr)
	}
}

func (j job) expect(changed bool) error {
	if changed != (j.Flow == engineDeploy) {
		return fmt.Errorf("changes planned: %t", changed)
	}
	return nil
}

// runEngine returns a part if only that counts.
func (j job) runEngine(ctx context.Context) (*part, error) {
	config := tfsafe.Config{Dir: j.Dir, Install: install.Config{Version: j.Binary.Version, From: j.Binary.Path, ProviderMirrors: []string{j.Mirror}, Offline: true}}
	if j.Flow == enginePooled || j.Flow == enginePooledQuick {
		config.Pool = tfsafe.NewPool(tfsafe.PoolConfig{})
		defer config.Pool.Close()
	}
	engine, err := tfsafe.New(config)
	if err != nil {
		return nil, err
	}

	var call func() error
	switch j.Flow {
	case engineInstall:
		_, err := engine.Install(ctx, tfsafe.Deployment{Source: j.Source})
		return nil, err
	case engineSettle:
		return nil, j.settle(ctx, engine)
	case engineNotDue:
		call = j.call(ctx, engine.Deploy, maxAge, tfsafe.CheckRepeated)
	case engineQuick, enginePooledQuick:
		call = j.call(ctx, engine.Observe, maxAge, tfsafe.CheckQuick)
	default:
		call = j.call(ctx, engine.Deploy, 0, tfsafe.CheckFull)
	}
	if config.Pool == nil {
		return nil, j.repeat(call)
	}
	if err := call(); err != nil {
		return nil, err
	}
	return measurePart(func() error { return j.repeat(call) })
}

// maxAge outlasts the benchmark and the soak.
const maxAge = 24 * time.Hour

type verb func(context.Context, tfsafe.Deployment) (tfsafe.Result, error)

func (j job) deployment(maxAge time.Duration) tfsafe.Deployment {
	return tfsafe.Deployment{ID: j.Name, Source: j.Source, Backend: backend.Local(""), Env: j.env(), Vars: map[string]any{"name": j.Name}, MaxAge: maxAge}
}

// call returns one that fails unless it is of the kind that is being measured.
func (j job) call(ctx context.Context, do verb, maxAge time.Duration, want tfsafe.CheckKind) func() error {
	return func() error {
		result, err := do(ctx, j.deployment(maxAge))
		if err != nil {
			return err
		}
		if result.Check != want {
			return fmt.Errorf("the check was %q, not %q", result.Check, want)
		}
		return j.expect(result.Plan.HasChanges())
	}
}

func (j job) settle(ctx context.Context, engine *tfsafe.Engine) error {
	for _, do := range []verb{engine.Deploy, engine.Deploy, engine.Observe} {
		if _, err := do(ctx, j.deployment(maxAge)); err != nil {
			return err
		}
	}
	return nil
}

// prepare returns terraform-exec, and a way to run the binary without it.
func (j job) prepare(ctx context.Context) (*tfexec.Terraform, func(...string) error, error) {
	work := filepath.Join(j.Dir, j.Name)
	if j.Flow == execDeploy {
		if err := os.CopyFS(work, os.DirFS(j.Source)); err != nil {
			return nil, nil, err
		}
	}
	for name, content := range map[string]string{
		"terraform.tfvars": fmt.Sprintf("name = %q\n", j.Name),
		"cli.tfrc":         fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", j.Mirror),
	} {
		if err := os.WriteFile(filepath.Join(work, name), []byte(content), 0o600); err != nil {
			return nil, nil, err
		}
	}
	env := j.env()
	maps.Copy(env, map[string]string{"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": filepath.Join(work, "cli.tfrc")})
	bare := func(args ...string) error {
		cmd := exec.CommandContext(ctx, j.Binary.Path, args...)
		cmd.Dir, cmd.Stderr = work, os.Stderr
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return cmd.Run()
	}
	tf, err := tfexec.NewTerraform(work, j.Binary.Path)
	if err != nil {
		return nil, nil, err
	}
	return tf, bare, tf.SetEnv(env)
}
