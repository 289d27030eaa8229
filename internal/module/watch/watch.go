// Package watch finds what a plan's result depends on, apart from the configuration, the variables,
// the environment, the state and the providers' replies.
//
// It works from lists of the functions and blocks whose inputs are all known. A module with anything
// else does not qualify, and so neither does one that uses what a later Terraform adds.
package watch

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Request describes a module tree, and where it is planned.
type Request struct {
	scan.Request
	// Home and PWD are those variables of Terraform's environment. Each can be empty.
	Home, PWD string
	// Position spells a file and a line for the user.
	Position func(hcl.Range) string
}

// Of returns the files that the plan's functions can read, or else says why the tree does not qualify.
func Of(request Request) (Files, error) {
	workingDir, err := request.workingDir()
	if err != nil {
		return nil, err
	}
	// An error can name a path, so none is made from a secret variable.
	request.Withholds = func(string) bool { return false }
	f := &finder{Request: request, files: map[string]bool{}}
	for i, values := range scan.Exacts(request.Request, workingDir) {
		r := reader{finder: f, module: request.Modules[i], values: values, templates: map[string]bool{}}
		if err := r.readModule(); err != nil {
			return nil, err
		}
	}
	if f.changing != nil && f.early != "" {
		return nil, f.refuse(f.changing.Range(), "%s may decide %s, which is worked out before the plan", f.changing.Name, f.early)
	}
	return slices.Sorted(maps.Keys(f.files)), nil
}

// workingDir is Root as Terraform spells it. That has no links, unless PWD leads there through some.
func (r Request) workingDir() (string, error) {
	root, err := filepath.EvalSymlinks(r.Root)
	named, _ := filepath.EvalSymlinks(r.PWD) // Terraform too passes over one that leads nowhere.
	if err == nil && named == root {
		return filepath.Clean(r.PWD), nil
	}
	return root, err
}

// finder holds what has been found in the whole tree.
type finder struct {
	Request
	files map[string]bool
	// changing is a call of a function that gives a new result each time, if there is one.
	changing *call
	// early names an argument for which OpenTofu really calls such a function, if there is one.
	early string
}

func (f *finder) refuse(at hcl.Range, format string, args ...any) error {
	return fmt.Errorf("%s: %s", f.Position(at), fmt.Sprintf(format, args...))
}

// reader reads one module and its templates.
type reader struct {
	*finder
	module *tfconfig.Module
	values scan.Exact
	// templates are those that have been read, since one can include itself.
	templates map[string]bool
}

func (r reader) readModule() error {
	for _, file := range r.module.Files {
		if err := r.checkBody(file.Body, topLevel); err != nil {
			return err
		}
		if err := r.checkBuiltins(file.Body); err != nil {
			return err
		}
		if err := r.readExpressions(file); err != nil {
			return err
		}
		r.noteEarlyArguments(file.Body)
	}
	return nil
}

// noteEarlyArguments leaves out the backend's, since every check reads the state through those.
func (r reader) noteEarlyArguments(body hcl.Body) {
	for _, block := range tfconfig.Blocks(body, "provider", "name") {
		if tfconfig.Attribute(block.Body, "for_each") != nil {
			r.early = "a provider's for_each"
		}
	}
	for _, block := range tfconfig.Blocks(body, "module", "name") {
		if r.module.Calls[block.Labels[0]].Computed {
			r.early = "a module's source or version"
		}
	}
}
