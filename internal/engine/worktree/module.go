// Package worktree prepares the tree that Terraform works in: the deployed module, the
// modules that it calls, its variables, and what tfsafe adds to it.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Request says which module to prepare.
type Request struct {
	inputs.Deployment
	Fallback Fallback
	// Place is where to run the module, once that is known. PinnedPlace is the receipt's.
	Place       workcopy.Place
	PinnedPlace string
	// OnlyToRead is for a module that no plan is made of, and that so needs no more than it names.
	OnlyToRead bool

	// standIn is set for the empty module that takes the place of one that cannot be had.
	standIn bool
}

// Fallback says what may stand in for a source that fails. Each allows those before it.
type Fallback int

// The fallbacks.
const (
	// SourceOnly is for a call that needs the module as it is now. Only such a call gets the
	// caller's imports.
	SourceOnly Fallback = iota
	// OrLastApplied allows the copy that was last applied.
	OrLastApplied
	// OrEmpty allows a module that declares nothing, if the deployment itself says where its state is.
	OrEmpty
)

// Module is a working tree that is ready for commands.
type Module struct {
	// Tree is the deployed module, and then all that it calls.
	Tree []*tfconfig.Module
	// Name is set if a generated root calls the module by that name.
	Name string
	// SourceDir is where the module's files were copied from, if that is on disk, and
	// SourceFiles reads them there. Either can be empty.
	SourceDir   string
	SourceFiles fs.FS
	// SelectedWorkspace is the one that plain Terraform has selected there.
	SelectedWorkspace string

	run      rundir.Runner
	request  Request
	restored bool
	revision string
	missing  error
	// files are those that the caller may name by a relative path.
	files inputs.ModuleFiles
	// from is what the private copy is made of. place is where the module runs, and realPlace
	// where a new copy of the source would.
	from             workcopy.Source
	place, realPlace workcopy.Place
	// versions maps the addresses of the providers to their versions, once those are chosen.
	versions map[string]string
	// secretOutputs is as in the state's mark.
	secretOutputs string
	// settings are the mark's digests of the providers' settings. They are nil until a plan is made.
	settings map[string]string
	// generated is what tfsafe has last added to the module.
	generated generate.Spec
	// revisions maps each call of a downloaded module to the commit that it stands for.
	revisions map[string]string
	// given holds each variable's values, in rising precedence.
	given map[string][]any
	graph *tfconfig.Graph
}

// Prepare brings the working tree up to date. Beside an error it returns as much of
// the module as it could read, which may be nil.
func Prepare(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	m, cause := fromSource(ctx, run, request)
	if cause != nil && ctx.Err() == nil && request.Fallback >= OrLastApplied && run.Dir.Copy().Kept() != nil {
		run.Report.Notify(ctx, "using the copy of the module that was last applied, for want of the source: %v", cause)
		m, cause = fromLastApplied(ctx, run, request)
	}
	if cause == nil || ctx.Err() != nil || request.Fallback != OrEmpty || request.Backend.Type == "" {
		return m, cause
	}
	run.Report.Notify(ctx, "working on the state without its module, since the source failed: %v", cause)
	empty := fstest.MapFS{"main.tf": {Data: []byte("terraform {}\n")}}
	m, err := fromSource(ctx, run, Request{
		Deployment: inputs.Deployment{ID: request.ID, Files: empty}, Fallback: OrEmpty, Place: run.Dir.Copy().Place(), standIn: true,
	})
	if err != nil {
		return nil, err
	}
	m.missing = cause
	return m, nil
}

func fromSource(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	if err := run.Dir.RemoveSecretFiles(); err != nil {
		return nil, err
	}
	m, err := fetch(ctx, run, request)
	if err != nil {
		return nil, err
	}
	// Too large a module is refused before it is searched and copied. Files may replace what is large.
	if request.Files == nil {
		if err := tfconfig.Measure(ctx, m.SourceDir, run.Features.OpenTofu); err != nil {
			return nil, err
		}
	}
	if err := m.putInItsPlace(ctx); err != nil {
		return nil, err
	}
	if err := m.hideGeneratedFromGit(ctx); err != nil {
		return nil, err
	}
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	return m, m.complete(ctx)
}

func fromLastApplied(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	if err := errors.Join(run.Dir.RemoveSecretFiles(), run.Dir.LeaveCallersDirectory()); err != nil {
		return nil, err
	}
	if _, err := run.Dir.Copy().Restore(); err != nil {
		return nil, err
	}
	m := &Module{Name: request.ModuleName, run: run, request: request, restored: true, place: placeOf(run.Dir.Copy())}
	if err := m.useFiles(inputs.ModuleFiles{Dir: m.dir(), Original: run.Dir.Copy().From()}); err != nil {
		return nil, err
	}
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	return m, m.complete(ctx)
}

// Load fetches and reads the deployed module alone. It runs no Terraform.
func Load(ctx context.Context, run rundir.Runner, request Request) (*tfconfig.Module, error) {
	m, err := fetch(ctx, run, request)
	if err != nil {
		return nil, err
	}
	if request.Files == nil {
		return m.loadFrom(ctx, m.SourceDir)
	}
	if err := m.putInItsPlace(ctx); err != nil {
		return nil, err
	}
	return m.loadFrom(ctx, m.dir())
}

func fetch(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	if request.Source == "" && request.Files == nil {
		return nil, fault.Invalid.Errorf("the deployment has no module: set Source or Files")
	}
	m := &Module{Name: request.ModuleName, SourceFiles: request.Files, run: run, request: request}
	var fetched source.Module
	var name string
	if request.Source != "" {
		var err error
		if fetched, err = m.fetcher().Fetch(ctx, request.Source, request.Version); err != nil {
			return nil, err
		}
		name = source.Name(request.Source, request.Version)
		m.SourceDir = fetched.Dir
		m.SourceFiles = os.DirFS(fetched.Dir)
		m.revision = fetched.Revision
	}
	if request.InPlace && fetched.Package != "" {
		return nil, fault.Invalid.Errorf("InPlace needs a Source that is a directory")
	}
	files := inputs.ModuleFiles{Overlay: request.Files, Dir: fetched.Dir, Package: fetched.Package, Original: fetched.Dir, StandIn: request.standIn}
	if err := m.useFiles(files); err != nil {
		return nil, err
	}
	m.from = workcopy.Source{
		Dir: fetched.Dir, Package: fetched.Package, Subdir: fetched.Subdir, Link: fetched.Link, Bound: fetched.Bound, Name: name,
		Files: request.Files, Inputs: run.Inputs.MayBePaths(), Child: request.ModuleName, Skip: run.Inputs.Config.Dir, Sparse: request.OnlyToRead,
	}
	m.SelectedWorkspace = tfconfig.SelectedWorkspace(m.SourceFiles)
	m.realPlace = m.from.RealPlace()
	return m, nil
}

func (m *Module) useFiles(files inputs.ModuleFiles) error {
	files.Secret = m.run.Inputs.Given.SecretFiles
	m.files = files
	return m.run.Inputs.UseModule(files)
}

// Files returns those that the caller may name by a relative path.
func (m *Module) Files() inputs.ModuleFiles { return m.files }

func (m *Module) fetcher() source.Fetcher {
	in := m.run.Inputs
	return source.Fetcher{
		Dir: m.run.Dir.Path(), Env: in.Env, Credentials: in.Given.Credentials, Registries: in.CLI,
		Client: in.Config.Install.HTTPClient, OpenTofu: m.run.Features.OpenTofu, Notify: m.run.Report.Notify,
	}
}

// dir is the directory in which Terraform finds the deployed module.
func (m *Module) dir() string {
	if m.run.Dir.InPlace() {
		return m.run.Root()
	}
	return filepath.Join(m.run.Root(), m.run.Dir.Copy().Module())
}

func (m *Module) load(ctx context.Context) error {
	// Those of an earlier attempt would stop get.
	if err := secretfile.RemoveGenerated(m.dir()); err != nil {
		return err
	}
	top, err := m.loadFrom(ctx, m.dir())
	m.Tree = []*tfconfig.Module{top}
	return err
}

func (m *Module) loadFrom(ctx context.Context, dir string) (*tfconfig.Module, error) {
	top, err := tfconfig.Load(ctx, dir, m.run.Features.OpenTofu)
	if err != nil {
		return nil, err
	}
	// To Terraform, a file that was cut to nothing asks for all to be destroyed.
	if !slices.ContainsFunc(top.Files, func(f tfconfig.File) bool { return len(bytes.Trim(f.Bytes, " \t\r\n\ufeff")) > 0 }) {
		return nil, fault.Invalid.Errorf("%q holds no configuration: name the directory of the module's .tf files", redact.URL(m.request.Source))
	}
	return top, nil
}

func (m *Module) complete(ctx context.Context) error {
	if err := m.run.UseProviders(nil); err != nil {
		return err
	}
	if err := m.run.Dir.LaySecretFiles(m.dir(), m.run.Inputs.SecretFiles); err != nil {
		return err
	}
	if err := m.writeVariables(ctx); err != nil {
		return err
	}
	return m.installChildren(ctx)
}

// Revision is the commit or version of a download.
func (m *Module) Revision() string { return m.revision }

// Missing returns the source's failure, if an empty module has taken its place.
func (m *Module) Missing() error { return m.missing }

// Top is the deployed module.
func (m *Module) Top() *tfconfig.Module { return m.Tree[0] }

// Graph returns the references within the tree, which it reads at the first call.
func (m *Module) Graph() *tfconfig.Graph {
	if m.graph == nil {
		m.graph = tfconfig.NewGraph(m.Tree)
	}
	return m.graph
}

// Declares reports whether the configuration has the module or resource, whatever its instances.
func (m *Module) Declares(a address.Address) bool {
	i := slices.IndexFunc(m.Tree, func(module *tfconfig.Module) bool { return module.Key == a.Module })
	if i < 0 || a.Resource == "" {
		return i >= 0
	}
	return slices.ContainsFunc(m.Tree[i].Files, func(file tfconfig.File) bool {
		return slices.ContainsFunc(tfconfig.ResourceBlocks(file.Body), func(block *hcl.Block) bool {
			return strings.TrimPrefix(block.Type+"."+strings.Join(block.Labels, "."), "resource.") == a.Resource
		})
	})
}

// Imports reports whether the caller or the root module asks for any import.
func (m *Module) Imports() bool {
	return len(m.run.Inputs.Scope.Imports) > 0 || m.Name == "" && slices.ContainsFunc(m.Top().Files, func(file tfconfig.File) bool {
		return len(tfconfig.Blocks(file.Body, "import")) > 0
	})
}

// Keep notes this tree as the one that was last applied.
func (m *Module) Keep(ctx context.Context) error {
	if m.restored {
		return nil
	}
	if err := m.copyFromCallersDirectory(ctx); err != nil {
		return err
	}
	tooLarge, err := m.run.Dir.Keep()
	for _, path := range tooLarge {
		m.run.Report.Notify(ctx, "not keeping a copy of %s, which is too large: a Destroy without the source may lack it", path)
	}
	return err
}
