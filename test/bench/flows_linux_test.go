package bench_test

import (
	"cmp"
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
	var j job
	err := json.Unmarshal([]byte(encoded), &j)
	if err == nil {
		err = j.run(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type flow string

const (
	execDeploy     flow = "version, get, init, apply, show"
	execNoChange   flow = "workspace select, plan, state list, output"
	barePlan       flow = "plan"
	engineInstall  flow = "Install, without the deployment's environment"
	engineDeploy   flow = "Deploy"
	engineSettle   flow = "Deploy until the defaults that a first refresh finds are stored"
	engineNoChange flow = "Deploy again"
	enginePooled   flow = "Deploy again, after one that has filled the pool"
	engineNotDue   flow = "Deploy again, within MaxAge"
)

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

func (j job) run(ctx context.Context) error {
	switch j.Flow {
	case execDeploy, execNoChange, barePlan:
		return j.repeat(func() error { return j.runPlainly(ctx) })
	default:
		return j.runEngine(ctx)
	}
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
		return fmt.Errorf("%s: changes planned: %t", j.Flow, changed)
	}
	return nil
}

func (j job) runEngine(ctx context.Context) error {
	config := tfsafe.Config{Dir: j.Dir, Install: install.Config{Version: j.Binary.Version, From: j.Binary.Path, ProviderMirrors: []string{j.Mirror}, Offline: true}}
	d := tfsafe.Deployment{ID: j.Name, Source: j.Source, Backend: backend.Local(""), Env: j.env(), Vars: map[string]any{"name": j.Name}}
	switch j.Flow {
	case enginePooled:
		config.Pool = tfsafe.NewPool(tfsafe.PoolConfig{})
		defer config.Pool.Close()
	case engineSettle, engineNotDue:
		d.MaxAge = time.Hour
	}
	engine, err := tfsafe.New(config)
	if err != nil {
		return err
	}
	deploy := func() error {
		began := time.Now()
		result, err := engine.Deploy(ctx, d)
		if err == nil && j.Flow != engineSettle && result.CheckedAt.Before(began) != (j.Flow == engineNotDue) {
			return fmt.Errorf("%s: the check is from %s", j.Flow, result.CheckedAt)
		}
		return cmp.Or(err, j.expect(result.Plan.HasChanges()))
	}
	switch j.Flow {
	case engineInstall:
		_, err := engine.Install(ctx, tfsafe.Deployment{Source: j.Source})
		return err
	case engineSettle:
		return errors.Join(deploy(), deploy())
	case enginePooled:
		return errors.Join(deploy(), reportCostOf(func() error { return j.repeat(deploy) }))
	default:
		return j.repeat(deploy)
	}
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
