package tfsafe

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// prepareModule brings the private copy, and the modules it calls, up to date.
func (r *run) prepareModule(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseModule)(&err)
	cause := r.steps(ctx, r.copyModule, r.loadModule, r.installChildren)
	if cause == nil || ctx.Err() != nil || r.goal != destroying && r.goal != maintaining {
		return cause
	}
	if r.restored, err = r.copy.Restore(); err != nil || !r.restored {
		return cause
	}
	r.notify(ctx, "using the copy of the module that was last applied, for want of the source: %v", cause)
	return r.steps(ctx, r.loadModule, r.installChildren)
}

// prepareModuleOrStandIn does without a module that is gone, if the deployment
// itself says where its state is.
func (r *run) prepareModuleOrStandIn(ctx context.Context) error {
	cause := r.prepareModule(ctx)
	if cause == nil || ctx.Err() != nil || r.deployment.Backend.Type == "" {
		return cause
	}
	r.notify(ctx, "working on the state without its module, since the source failed: %v", cause)
	r.sourceErr = cause
	dir := r.path("stand-in")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "main.tf"), []byte("terraform {}\n"), 0o600)); err != nil {
		return err
	}
	r.deployment.Source, r.deployment.Files, r.deployment.ModuleName = "", os.DirFS(dir), ""
	return r.prepareModule(ctx)
}

func (r *run) fetcher() source.Fetcher {
	return source.Fetcher{
		Dir: r.dir, Env: r.env, Credentials: r.deployment.Credentials, Registries: r.cli,
		Client: r.config.Install.HTTPClient, OpenTofu: r.tofu(),
	}
}

func (r *run) copyModule(ctx context.Context) error {
	d := r.deployment
	if d.Source == "" && d.Files == nil {
		return fault.Invalid.Errorf("the deployment has no module: set Source or Files")
	}
	from := workcopy.Source{Files: d.Files, Inputs: redact.Leaves(r.vars), Skip: r.config.Dir}
	var fetched source.Module
	if d.Source != "" {
		var err error
		if fetched, err = r.fetcher().Fetch(ctx, d.Source, d.Version); err != nil {
			return err
		}
		from.Dir, from.Package = fetched.Dir, fetched.Package
	}
	r.sourceDir = fetched.Dir
	if d.ModuleName != "" {
		from.At = workcopy.ChildPath(d.ModuleName, fetched.Subdir)
	}
	return r.copy.Refresh(from)
}

func (r *run) moduleDir() string { return filepath.Join(r.copy.Root(), r.copy.Module()) }

func (r *run) loadModule(context.Context) error {
	if err := generate.Remove(r.copy.Root()); err != nil { // left by a host that died
		return err
	}
	module, err := tfconfig.Load(r.moduleDir(), r.tofu())
	if err != nil {
		return err
	}
	// To Terraform, a file that was cut to nothing asks for all to be destroyed.
	if !slices.ContainsFunc(module.Files, func(f tfconfig.File) bool { return len(bytes.Trim(f.Bytes, " \t\r\n\ufeff")) > 0 }) {
		return fault.Invalid.Errorf("%q holds no configuration: name the directory of the module's .tf files", redact.URL(r.deployment.Source))
	}
	r.modules = []*tfconfig.Module{module}
	return nil
}

// generate writes what tfsafe adds to the module, as far as it is known yet.
func (r *run) generate(backendType string, block map[string]any) error {
	spec := generate.Spec{ID: r.deployment.ID, Modules: r.modules, Providers: r.providerSettings, Backend: backendType, Block: block}
	if name := r.deployment.ModuleName; name != "" {
		given := slices.DeleteFunc(slices.Sorted(maps.Keys(r.modules[0].Variables)), func(name string) bool {
			return !r.hasVariable(name) && r.modules[0].Variables[name].Default != nil
		})
		spec.Child = &generate.Child{Name: name, Dir: r.copy.Module(), Variables: given, HasIsSensitive: r.atLeast("1.8")}
	}
	return generate.Write(r.copy.Root(), spec)
}

func (r *run) keepModule(context.Context) error { return r.copy.Keep() }
