package plan

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// learnSecretsFor precedes the report of diagnostics, in which a provider can quote a sensitive
// value of the plan. If the plan cannot be read, the details of those about a resource are withheld.
func (p *Planner) learnSecretsFor(ctx context.Context, s *Saved, diagnostics []exec.Diagnostic) {
	if _, err := p.readValues(ctx, s); err == nil {
		return
	}
	for _, d := range diagnostics {
		if d.Address != "" {
			s.secrets.Withhold(d.Address, d.Summary)
		}
	}
}

// learnSecretsForWarnings reads the plan only for a warning about a resource that
// changes, since that costs as much as the plan did. The state has the others' values.
func (p *Planner) learnSecretsForWarnings(ctx context.Context, s *Saved, warnings []exec.Diagnostic) {
	changing := map[string]bool{}
	for _, change := range s.Raw.Changes {
		changing[change.Address] = true
	}
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(d exec.Diagnostic) bool { return !changing[d.Address] })
	if len(warnings) > 0 {
		p.learnSecretsFor(ctx, s, warnings)
	}
}

// learnSecretsOfFailedPlan reads what Terraform has saved of it, since a provider's error may quote
// what the plan has read. Terraform saves nothing if it has not got as far as reading, or was stopped.
func (p *Planner) learnSecretsOfFailedPlan(ctx context.Context, s *Saved, planErr error) {
	failed, ok := errors.AsType[*exec.Error](planErr)
	if !ok || !slices.ContainsFunc(failed.Diagnostics, func(d exec.Diagnostic) bool { return d.Address != "" }) {
		return
	}
	saved, err := os.Stat(p.run.Dir.Path(secretfile.Plan))
	if err == nil && saved.Size() > 0 || ctx.Err() != nil {
		p.learnSecretsForErrors(ctx, s, failed.Diagnostics)
	} else {
		p.learnSecretsOfResources(s, failed.Diagnostics)
	}
}

// learnSecretsForErrors also adds all that the plan has read. Only an error needs that, and it
// would otherwise be hidden in diffs, where a module may have had reason to call nonsensitive.
func (p *Planner) learnSecretsForErrors(ctx context.Context, s *Saved, diagnostics []exec.Diagnostic) {
	p.learnSecretsFor(ctx, s, diagnostics)
	if s.values != nil {
		s.secrets.AddMarked(func() []string { return s.values.SensitiveRead(func(string) bool { return true }) })
	}
	p.learnSecretsOfResources(s, diagnostics)
}

// learnSecretsOfResources adds, for each resource that a provider speaks of, all sensitive values
// that its block can have been given: however short they are, and also the parts of one that is JSON.
func (p *Planner) learnSecretsOfResources(s *Saved, diagnostics []exec.Diagnostic) {
	for _, d := range diagnostics {
		if d.Address == "" {
			continue
		}
		sources := p.store.Module.SourcesOf(d.Address)
		values := sources.SecretVariables()
		if s.values != nil {
			values = slices.Concat(values, s.values.SensitiveAt(d.Address), s.values.SensitiveRead(sources.Include))
		}
		s.secrets.AddFor(d.Address, slices.Concat(values, redact.InJSON(values...))...)
	}
}

// learnSecretsForLog reads a new plan if the caller's log may be about to get its values.
func (p *Planner) learnSecretsForLog(ctx context.Context, s *Saved) error {
	given := p.run.Inputs.Given
	if given.Log == nil || len(s.Raw.Changes) == 0 && given.LogLevel == "" {
		return nil
	}
	if _, err := p.readValues(ctx, s); err != nil {
		return err
	}
	p.run.Report.FlushDebugLog(ctx)
	return nil
}

// learnSecretsOfApply also withholds what a provisioner says where Terraform does, since a
// command can hold a sensitive value in any form.
func (p *Planner) learnSecretsOfApply(ctx context.Context, s *Saved, warnings []exec.Diagnostic, applyErr error) {
	failed, ok := errors.AsType[*exec.Error](applyErr)
	if !ok {
		p.learnSecretsForWarnings(ctx, s, warnings)
		return
	}
	p.learnSecretsForErrors(ctx, s, failed.Diagnostics)
	account, _ := journal.Files(p.run.Dir.Path()).Read(false) // one that cannot be read is not whole
	for _, d := range failed.Diagnostics {
		if wording.IsProvisionerError(d.Summary) && (account.Suppressed[d.Address] || !account.Whole) {
			s.secrets.Withhold(d.Address, d.Summary)
		}
	}
}

// learnSecretsMade adds the sensitive values that the apply has made.
func (p *Planner) learnSecretsMade(s *Saved) {
	if s.values == nil {
		return
	}
	for _, state := range p.store.Seen {
		s.secrets.AddMarked(func() []string { return s.values.SensitiveIn(state) })
	}
}
