package exec

import (
	"maps"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// Terraform returns terraform-exec, set up for this directory, for
// commands such as taint and graph. None of this package's guarantees apply
// to what it runs.
func (w *Workdir) Terraform() (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(w.config.Dir, w.config.Binary)
	if err != nil {
		return nil, err
	}
	env := maps.Clone(w.config.Env)
	delete(env, "TF_LOG_SDK") // or a log that is asked of terraform-exec would lack the providers' lines
	env["CHECKPOINT_DISABLE"] = "1"
	_ = tf.SetWaitDelay(w.config.Grace) // refused on Windows, where it has no meaning
	return tf, tf.SetEnv(tfexec.CleanEnv(env))
}
