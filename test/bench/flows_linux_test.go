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

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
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
	bareInit       flow = "init"
	bareApply      flow = "apply"
	engineDeploy   flow = "Deploy"
	engineNoChange flow = "Deploy again"
)

// job is one flow for one deployment. Dir is the engine's, or else holds the
// working directories.
type job struct {
	Flow                      flow
	Binary                    testenv.Binary
	Dir, Mirror, Module, Name string
	// Endpoint is the loopback S3. As it is also the proxy, no request can go elsewhere.
	Endpoint string
	Gateway  tfsafe.Mode
}

func (j job) with(f flow) job {
	j.Flow = f
	return j
}

func (j job) env() map[string]string {
	return map[string]string{
		"HOME": j.Dir, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ENDPOINT_URL": j.Endpoint, "HTTP_PROXY": j.Endpoint, "HTTPS_PROXY": j.Endpoint,
	}
}

func (j job) run(ctx context.Context) error {
	if j.Flow == engineDeploy || j.Flow == engineNoChange {
		return j.runEngine(ctx)
	}
	tf, bare, err := j.prepare(ctx)
	if err != nil {
		return err
	}
	switch j.Flow {
	case bareInit:
		return tf.Init(ctx)
	case bareApply:
		return bare("apply", "-auto-approve")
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
	engine, err := tfsafe.New(tfsafe.Config{Dir: j.Dir, Gateway: j.Gateway, Install: install.Config{
		Version: j.Binary.Version, From: j.Binary.Path, ProviderMirrors: []string{j.Mirror}, Offline: true,
	}})
	if err != nil {
		return err
	}
	d := et.Inline(j.Module)
	d.ID, d.Env, d.Vars = j.Name, j.env(), map[string]any{"name": j.Name}
	result, err := engine.Deploy(ctx, d)
	if err != nil {
		return err
	}
	return j.expect(result.Plan.HasChanges())
}

// prepare returns terraform-exec, and a way to run the binary without it.
func (j job) prepare(ctx context.Context) (*tfexec.Terraform, func(...string) error, error) {
	work := filepath.Join(j.Dir, j.Name)
	if err := os.MkdirAll(work, 0o700); err != nil {
		return nil, nil, err
	}
	for name, content := range map[string]string{
		"main.tf":          j.Module,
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
