package tfsafe

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
)

func (e *Engine) ownTempDir() string { return filepath.Join(e.config.Dir, "tmp") }

// tempDirVariable is the one that Go programs, Terraform among them, look at first.
func tempDirVariable() string {
	if runtime.GOOS == "windows" {
		return "TMP"
	}
	return "TMPDIR"
}

// chooseTempDir puts another temporary directory into env, if providers could not
// open their sockets in the one that it names.
func (c *call) chooseTempDir(ctx context.Context, env map[string]string) Finding {
	dir := cmp.Or(env[tempDirVariable()], os.TempDir())
	found := Finding{Subject: "system", Name: "temporary directory", Health: HealthOK, Detail: dir}
	err := tempdir.Check(dir)
	if err == nil {
		return found
	}
	found.Problems, found.Remedies = []string{err.Error()}, []string{fmt.Sprintf("set %s to a short path that can be written to", tempDirVariable())}
	if found.Detail = tempdir.Substitute(c.ownTempDir()); found.Detail == "" {
		found.Health = HealthFault
		c.report.Notify(ctx, "providers may not start, since %v: %s", err, found.Remedies[0])
		return found
	}
	found.Health, env[tempDirVariable()] = HealthHandled, found.Detail
	c.report.Notify(ctx, "using %s as the temporary directory, since %v", found.Detail, err)
	return found
}
