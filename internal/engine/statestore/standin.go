package statestore

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// hasLocalStates reports whether the root module's directory has a state that init would take for
// one to migrate, and then empty.
func (s *Store) hasLocalStates() bool {
	return exists(filepath.Join(s.Run.Root(), "terraform.tfstate")) || exists(filepath.Join(s.Run.Root(), "terraform.tfstate.d"))
}

// standInForInit returns a directory that has only the root module's configuration.
func (s *Store) standInForInit() (string, error) {
	dir, err := s.emptyStandIn()
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(s.Run.Root())
	for _, file := range files {
		if !file.IsDir() && (tfconfig.IsConfig(file.Name()) || tfconfig.IsAutoVars(file.Name())) {
			content, readErr := os.ReadFile(filepath.Join(s.Run.Root(), file.Name()))
			err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, file.Name()), content, 0o600))
		}
	}
	return dir, err
}

// besideApply returns the commands for a look at the lock during an apply. The module's directory
// then lacks the file that replaces its backend block.
func (s *Store) besideApply() (*exec.Workdir, error) {
	if s.ownBlock != nil || s.Module.Name != "" {
		return s.workdir, nil
	}
	dir, err := s.emptyStandIn()
	if err != nil {
		return nil, err
	}
	if err := generate.WriteBackend(dir, s.At.Type); err != nil {
		return nil, err
	}
	return s.Run.Workdir(dir, s.At.Tokens)
}

func (s *Store) emptyStandIn() (string, error) {
	dir := s.Run.Dir.Path(secretfile.StandIn)
	return dir, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
}
