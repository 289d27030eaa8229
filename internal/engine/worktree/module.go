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

	"github.com/tfsafe/tfsafe/internal/engine/inputs"

	"github.com/hashicorp/hcl/v2"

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
	// realPlace is where a new deployment of the source would run.
	realPlace workcopy.Place
	reach     workcopy.Reach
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
	if err := run.UseProviders(nil); err != nil {
		return nil, err
	}
	m, cause := fromSource(ctx, run, request)
	if cause != nil && ctx.Err() == nil && request.Fallback >= OrLastApplied {
		if restored, err := run.Dir.Copy().Restore(); restored && err == nil {
			run.Report.Notify(ctx, "using the copy of the module that was last applied, for want of the source: %v", cause)
			m = &Module{Name: request.ModuleName, run: run, request: request, restored: true}
			if cause = m.load(); cause == nil {
				cause = m.complete(ctx)
			}
		}
	}
	if cause == nil || ctx.Err() != nil || request.Fallback != OrEmpty || request.Backend.Type == "" {
		return m, cause
	}
	run.Report.Notify(ctx, "working on the state without its module, since the source failed: %v", cause)
	empty := fstest.MapFS{"main.tf": {Data: []byte("terraform {}\n")}}
	m, err := fromSource(ctx, run, Request{Deployment: inputs.Deployment{ID: request.ID, Files: empty}, Fallback: OrEmpty, Place: run.Dir.Copy().Place()})
	if err != nil {
		return nil, err
	}
	m.missing = cause
	return m, nil
}

func fromSource(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	m, err := Load(ctx, run, request)
	if err != nil {
		return nil, err
	}
	if err := m.complete(ctx); err != nil || !request.InPlace {
		return m, err
	}
	return m, run.Dir.Enter()
}

// Load fetches and reads the deployed module alone. It runs no Terraform.
func Load(ctx context.Context, run rundir.Runner, request Request) (*Module, error) {
	if request.Source == "" && request.Files == nil {
		return nil, fault.Invalid.Errorf("the deployment has no module: set Source or Files")
	}
	m := &Module{Name: request.ModuleName, SourceFiles: request.Files, run: run, request: request}
	from := workcopy.Source{Files: request.Files, Child: request.ModuleName, Skip: run.Inputs.Config.Dir}
	if request.Source != "" {
		fetched, err := m.fetcher().Fetch(ctx, request.Source, request.Version)
		if err != nil {
			return nil, err
		}
		from.Dir = fetched.Dir
		from.Package = fetched.Package
		from.Subdir = fetched.Subdir
		from.Name = source.Name(request.Source, request.Version)
		m.SourceDir = fetched.Dir
		m.SourceFiles = os.DirFS(fetched.Dir)
		m.revision = fetched.Revision
	}
	if request.InPlace {
		if from.Package != "" {
			return nil, fault.Invalid.Errorf("InPlace needs a Source that is a directory")
		}
		if err := run.Dir.Borrow(ctx, from.Dir); err != nil {
			return nil, err
		}
	}
	m.SelectedWorkspace = tfconfig.SelectedWorkspace(m.SourceFiles)
	m.realPlace = from.RealPlace()
	if err := run.Dir.Copy().UndoTrial(); err != nil {
		return nil, err
	}
	if err := run.Dir.Copy().Refresh(from, m.firstGuess()); err != nil {
		return nil, err
	}
	if err := m.load(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Module) fetcher() source.Fetcher {
	in := m.run.Inputs
	return source.Fetcher{
		Dir: m.run.Dir.Path(), Env: in.Env, Credentials: in.Given.Credentials, Registries: in.CLI,
		Client: in.Config.Install.HTTPClient, OpenTofu: m.run.Features.OpenTofu, Notify: m.run.Report.Notify,
	}
}

func (m *Module) load() error {
	dir := filepath.Join(m.run.Root(), m.run.Dir.Copy().Module())
	// Generated files would be read as the module's.
	if err := errors.Join(secretfile.RemoveGenerated(dir), m.run.Dir.Copy().Link(m.run.Inputs.Config.Dir)); err != nil {
		return err
	}
	top, err := tfconfig.Load(dir, m.run.Features.OpenTofu)
	if err != nil {
		return err
	}
	// To Terraform, a file that was cut to nothing asks for all to be destroyed.
	if !slices.ContainsFunc(top.Files, func(f tfconfig.File) bool { return len(bytes.Trim(f.Bytes, " \t\r\n\ufeff")) > 0 }) {
		return fault.Invalid.Errorf("%q holds no configuration: name the directory of the module's .tf files", redact.URL(m.request.Source))
	}
	m.Tree = []*tfconfig.Module{top}
	return nil
}

func (m *Module) complete(ctx context.Context) (err error) {
	if err := m.writeVariables(); err != nil {
		return err
	}
	if err := m.installChildren(ctx); err != nil || m.restored {
		return err
	}
	var texts []string
	for _, values := range m.given {
		texts = append(texts, redact.Leaves(values)...)
	}
	m.reach, err = m.run.Dir.Copy().Reach(m.Tree, texts)
	if m.request.InPlace { // where all is within reach
		return nil
	}
	return err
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
	tooLarge, err := m.run.Dir.Copy().Keep(m.reach)
	for _, path := range tooLarge {
		m.run.Report.Notify(ctx, "not keeping a copy of %s, which is too large: a Destroy without the source may lack it", path)
	}
	return err
}
