package statestore

import (
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// ReplacedBlock returns the state that the module's own block names all by itself, if this is another one.
// A remote state is not read: the caller has given no login for it, and some backends create what is read.
func (s *Store) ReplacedBlock() ledger.OwnBlock {
	block := s.Module.Top().Backend
	if block == nil || s.Module.Name != "" || s.Run.Inputs.Given.Backend.Type == "" {
		return ledger.OwnBlock{}
	}
	constants, diagnostics := tfvalue.Constants(block.Body)
	isSet := func(name string) bool { return constants[name] != nil && constants[name] != "" }
	if diagnostics.HasErrors() { // OpenTofu makes some of the settings from variables.
		isSet = func(name string) bool { return constants[name] != nil || tfconfig.Attribute(block.Body, name) != nil }
	}
	if !location.NamesAState(block.Type, isSet) {
		return ledger.OwnBlock{}
	}
	if block.Type == "local" {
		path, _ := constants["path"].(string)
		return s.replacedFile(path)
	}
	own := ledger.OwnBlock{Type: block.Type}
	at, err := location.Resolve(location.Request{Type: block.Type, Block: constants, Settings: map[string]any{}, Workspace: s.request.Workspace, Env: s.request.Env})
	if err == nil {
		own.Identity = at.Identity
	}
	if own.Identity == s.At.Identity {
		return ledger.OwnBlock{}
	}
	return own
}

// replacedFile can look, and so speaks only of a state that has objects or cannot be read.
func (s *Store) replacedFile(path string) ledger.OwnBlock {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Module.SourceDir, path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) || s.At.Workspace != location.DefaultWorkspace {
		return ledger.OwnBlock{}
	}
	var state *statefile.State
	if state, err = readFile(path); err == nil && (state == nil || !state.HasObjects()) {
		return ledger.OwnBlock{}
	}
	return ledger.OwnBlock{Type: "local", Identity: path}
}
