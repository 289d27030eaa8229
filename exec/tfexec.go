package exec

import (
	"context"
	"errors"
	"maps"
	osexec "os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// startTime is how long a cancellation is held back from terraform-exec. If its
// context ends just as the process starts, it leaves a zombie.
const startTime = 500 * time.Millisecond

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Terraform returns terraform-exec, set up for this directory, for
// commands such as import and state mv. None of this package's guarantees apply
// to what it runs.
func (w *Workdir) Terraform() (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(w.config.Dir, w.config.Binary)
	if err != nil {
		return nil, err
	}
	env := maps.Clone(w.config.Env)
	env["CHECKPOINT_DISABLE"] = "1"
	_ = tf.SetWaitDelay(w.config.Grace) // refused on Windows, where it has no meaning
	return tf, tf.SetEnv(tfexec.CleanEnv(env))
}

// Workspaces lists the backend's workspaces, and changes nothing.
func (w *Workdir) Workspaces(ctx context.Context) (names []string, err error) {
	if w.config.OpenTofu {
		return w.openTofuWorkspaces(ctx)
	}
	err = w.short(ctx, "workspace list", func(ctx context.Context, tf *tfexec.Terraform) (err error) {
		names, _, err = tf.WorkspaceList(ctx)
		return err
	})
	return names, err
}

// short runs a command that takes no lock and starts no provider through
// terraform-exec, and gives its failure the usual form.
func (w *Workdir) short(ctx context.Context, name string, call func(context.Context, *tfexec.Terraform) error) error {
	tf, err := w.Terraform()
	if err != nil {
		return err
	}
	var stderr strings.Builder
	tf.SetStderr(&stderr)
	if ctx.Err() == nil {
		delayed, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(startTime, cancel) })()
		err = call(delayed, tf)
	}
	if ctx.Err() != nil { // and err, which can panic when printed, is dropped
		return fault.Canceled.Errorf("running %s: %w", name, ctx.Err())
	}
	exit, ok := errors.AsType[*osexec.ExitError](err)
	if !ok {
		return w.redactor.Error(err)
	}
	failed := newError(name, colour.ReplaceAllString(stderr.String(), ""))
	failed.ExitCode, failed.status = exit.ExitCode(), exit.String()
	return w.classifyAndHide(failed, fault.BackendUnreachable)
}
