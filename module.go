package tfsafe

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/generate"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/source"
	"github.com/tfsafe/tfsafe/internal/tfconfig"
	"github.com/tfsafe/tfsafe/internal/workcopy"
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
	r.notify(ctx, "using the copy of the module that was last applied, since the source failed: %v", cause)
	return r.steps(ctx, r.loadModule, r.installChildren)
}

func (r *run) fetcher() source.Fetcher {
	return source.Fetcher{
		Dir: r.dir, Env: r.env, Credentials: r.deployment.Credentials, Registries: r.cli,
		Client: r.config.Install.HTTPClient, OpenTofu: r.tofu(),
	}
}

func (r *run) copyModule(ctx context.Context) error {
	d := r.deployment
	from := workcopy.Source{Files: d.Files, Skip: r.config.Dir}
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
			return !r.hasVariable(name) && r.modules[0].Variables[name].HasDefault
		})
		spec.Child = &generate.Child{Name: name, Dir: r.copy.Module(), Variables: given, HasIsSensitive: r.atLeast("1.8")}
	}
	return generate.Write(r.copy.Root(), spec)
}

// refuseStrayState stops a deployment that would create again what a state file
// beside the module already tracks.
func (r *run) refuseStrayState() error {
	if r.deployment.ModuleName != "" {
		return nil
	}
	names := []string{"terraform.tfstate", filepath.Join("terraform.tfstate.d", r.deployment.Workspace, "terraform.tfstate")}
	if block := r.modules[0].Backend; block != nil && block.Type == "local" {
		if name, _ := tfconfig.Text(tfconfig.Attribute(block.Body, "path")); name != "" && !filepath.IsAbs(name) {
			names = append(names, name)
		}
	}
	used, _ := os.Stat(r.location.File)
	for _, name := range names {
		path := filepath.Join(r.sourceDir, name)
		stray, err := os.Stat(path)
		if r.sourceDir == "" && r.deployment.Files != nil {
			stray, err = fs.Stat(r.deployment.Files, filepath.ToSlash(path))
		} else if r.sourceDir == "" {
			continue
		}
		if err == nil && stray.Size() > 0 && (used == nil || !os.SameFile(stray, used)) {
			return fault.Invalid.Errorf("%s is a state that this deployment would ignore. To adopt it, move it out of the module "+
				"and name it as the local backend's path (--backend local --backend-config path=FILE); else remove it", path)
		}
	}
	return nil
}

func (r *run) keepModule(context.Context) error { return r.copy.Keep() }
