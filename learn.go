package tfsafe

import (
	"context"
	"errors"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// learnSecretsFor is for diagnostics that are about to be reported, in which a provider
// can quote a sensitive value of the plan. If the plan cannot be read, the details of
// those about a resource are withheld.
func (p *savedPlan) learnSecretsFor(ctx context.Context, diagnostics []Diagnostic) {
	if _, err := p.show(ctx); err == nil {
		return
	}
	for _, d := range diagnostics {
		if d.Address != "" {
			p.call.report.secrets.Withhold(d.Address, d.Summary)
		}
	}
}

// learnSecretsForWarnings reads the plan only for a warning about a resource that
// changes, since that costs as much as the plan did. The state has the others' values.
func (p *savedPlan) learnSecretsForWarnings(ctx context.Context, warnings []Diagnostic) {
	changing := map[string]bool{}
	for _, change := range p.raw.Changes {
		changing[change.Address] = true
	}
	if warnings = slices.DeleteFunc(slices.Clone(warnings), func(d Diagnostic) bool { return !changing[d.Address] }); len(warnings) > 0 {
		p.learnSecretsFor(ctx, warnings)
	}
}

// learnSecretsOfApply also withholds what a provisioner says where Terraform does. A
// command can hold a sensitive value in any form.
func (p *savedPlan) learnSecretsOfApply(ctx context.Context, warnings []Diagnostic, applyErr error) {
	failed, ok := errors.AsType[*exec.Error](applyErr)
	if !ok {
		p.learnSecretsForWarnings(ctx, warnings)
		return
	}
	p.learnSecretsFor(ctx, failed.Diagnostics)
	account, _ := journal.Files(p.call.dir.Path()).Read(false)
	for _, d := range failed.Diagnostics {
		if wording.IsProvisionerError(d.Summary) && (account.Suppressed[d.Address] || !account.Whole) {
			p.call.report.secrets.Withhold(d.Address, d.Summary)
		}
	}
}

// learnSecretsMade adds the sensitive values that the apply has made.
func (p *savedPlan) learnSecretsMade() {
	if p.shown == nil {
		return
	}
	for _, state := range p.from.store.Seen {
		p.call.report.secrets.AddMarked(func() []string { return p.shown.Changes.SensitiveIn(state) })
	}
}
