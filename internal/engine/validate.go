package engine

import (
	"context"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
)

// Validate has Terraform check the module, in a directory that leaves no trace in Dir.
func (e *Engine) Validate(ctx context.Context, request Request) (warnings []exec.Diagnostic, err error) {
	request = request.withoutID()
	request.Backend = backend.Config{}
	err = e.look(ctx, request, func(t *turn, ctx context.Context) error {
		err := t.validate(ctx)
		warnings = t.Report.Warnings()
		return err
	})
	return warnings, err
}

func (t *turn) validate(ctx context.Context) error {
	binary, err := t.installBinary(ctx)
	if err != nil {
		return err
	}
	run := t.runner(ctx, binary)
	module, err := t.prepareModule(ctx, run, t.moduleRequest(worktree.SourceOnly, ""))
	if err != nil {
		return err
	}
	if err := t.useStoredProviders(ctx, t.providerRequest(run, module)); err != nil {
		return err
	}
	if err := module.Generate(worktree.Backend{}); err != nil {
		return err
	}
	if err := module.ListModules(false); err != nil {
		return err
	}
	workdir, err := run.Workdir(run.Root(), nil)
	if err != nil {
		return err
	}
	warnings, err := workdir.Validate(ctx)
	t.Report.Warn(ctx, warnings...)
	return err
}

// useStoredProviders needs neither gateways nor script plugins, since nothing is planned or run.
func (t *turn) useStoredProviders(ctx context.Context, request providers.Request) (err error) {
	defer t.Report.Phase(ctx, report.PhaseProviders)(&err)
	stored, err := t.hold.Providers(ctx, request.Wanted())
	if err != nil {
		return err
	}
	overrides := map[string]string{}
	for _, provider := range stored {
		overrides[provider.Source] = provider.Dir
	}
	return request.Run.UseProviders(overrides)
}
