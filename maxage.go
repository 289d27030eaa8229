package tfsafe

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/lastcheck"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// attemptIfDue is attempt, unless MaxAge lets the last check stand.
func (c *call) attemptIfDue(ctx context.Context, store *statestore.Store, checked guard.Checked) (Result, error) {
	d := c.deployment
	partial := len(d.Targets) > 0 || d.NoRefresh || d.RefreshOnly
	if d.MaxAge == 0 || c.purpose != engine.Deploying || partial || d.Upgrade || d.PlanJSON || checked.Unknown() != nil {
		return c.attempt(ctx, store, checked, nil)
	}
	basis, err := c.basisOfCheck(store, checked.State())
	if err != nil {
		return Result{}, err
	}
	if last, found := c.lastCheck().Find(basis, d.MaxAge, time.Now()); found {
		return c.repeat(ctx, store, checked.State(), last)
	}
	return c.attempt(ctx, store, checked, &basis)
}

func (c *call) lastCheck() lastcheck.File { return lastcheck.File(c.dir.Path(secretfile.LastCheck)) }

func (c *call) basisOfCheck(store *statestore.Store, state guard.State) (lastcheck.Basis, error) {
	d, hash := c.deployment, sha256.New()
	settings, _ := json.Marshal(c.inputs.Providers) // it came from JSON
	fmt.Fprintf(hash, "%q %q %q %q\n", store.Run.Binary.SHA256, c.guard.Receipt().Providers, c.config.Scripts, c.config.Interpreters)
	fmt.Fprintf(hash, "%q %q %q %t %t %t\n", d.Source, d.Version, store.Module.Revision, d.InPlace, d.AllowUnusedVars, d.POSIXShell)
	fmt.Fprintf(hash, "%q %q %q %q\n", settings, d.Replace, d.Imports, d.Secrets)
	fmt.Fprintf(hash, "%q %q %q %q\n", store.Run.PluginEnv(), d.Credentials, d.CredentialFiles, c.inputs.CLI.Render())
	fmt.Fprintf(hash, "%q %q %d %q\n", state.Backend, state.Lineage, state.Serial, state.Content())
	err := store.Module.DescribeExactly(hash)
	return lastcheck.Basis(hash.Sum(nil)), err
}

// noteCheck is for a plan that has found nothing to do. Without a basis it notes nothing.
func (c *call) noteCheck(ctx context.Context, planned *savedPlan, basis *lastcheck.Basis) {
	if basis == nil {
		return
	}
	if err := c.lastCheck().Save(lastcheck.Check{Began: planned.began, Warnings: c.report.warnings}, *basis); err != nil {
		c.report.Notify(ctx, "the next call plans in spite of MaxAge, since this check could not be noted: %v", err)
	}
}

// repeat returns what the last check did. The outputs and resources are those of the state, which is the same.
func (c *call) repeat(ctx context.Context, store *statestore.Store, state guard.State, last lastcheck.Check) (Result, error) {
	c.report.Warn(ctx, last.Warnings...)
	p := &savedPlan{call: c, from: basis{store, state.Snapshot, c.guard.Receipt().Providers}, raw: &exec.Plan{}}
	if c.deployment.Diff {
		if err := p.describe(ctx); err != nil {
			return Result{}, err
		}
	}
	result, err := c.publish(state, p.public())
	result.CheckedAt = last.Began
	return result, err
}
