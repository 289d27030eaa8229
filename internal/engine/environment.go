package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// chooseTempDir puts another temporary directory into Terraform's environment, if providers
// could not open their sockets in the one that it names.
func (t *turn) chooseTempDir(ctx context.Context) Finding {
	found := Finding{Subject: "system", Name: "temporary directory", Health: HealthOK, Detail: t.inputs.TempDir()}
	err := tempdir.Check(t.inputs.TempDir())
	if err == nil {
		return found
	}
	remedy := fmt.Sprintf("set %s to a short path that can be written to", tempdir.Variable())
	substitute := tempdir.Substitute(t.engine.ownTempDir())
	found.Problems = []string{err.Error()}
	found.Remedies = []string{remedy}
	found.Detail = substitute
	if substitute == "" {
		found.Health = HealthFault
		t.Report.Notify(ctx, "providers may not start, since %v: %s", err, remedy)
		return found
	}
	found.Health = HealthHandled
	t.inputs.Env[tempdir.Variable()] = substitute
	t.Report.Notify(ctx, "using %s as the temporary directory, since %v", substitute, err)
	return found
}

// writePrivateFiles makes the files that Terraform's environment names.
func (t *turn) writePrivateFiles() error {
	if err := t.inputs.WriteCredentialFiles(t.dir.Path(secretfile.CredentialFiles)); err != nil {
		return err
	}
	if t.LogLevel == "" {
		t.inputs.Env["TF_LOG_SDK"] = "off" // or providers trace every call, for Terraform to parse and discard
		return nil
	}
	path := t.dir.Path(secretfile.DebugLog)
	t.inputs.Env["TF_LOG"] = strings.ToUpper(t.LogLevel)
	t.inputs.Env["TF_LOG_PATH"] = path
	return t.Report.StartDebugLog(path)
}
