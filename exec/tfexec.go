package exec

import (
	"maps"

	"github.com/hashicorp/terraform-exec/tfexec"
)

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
