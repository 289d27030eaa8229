package statestore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/sys/bounded"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// ownStatePath returns the relative path in the module's local backend block, if any.
func (s *Stores) ownStatePath() string {
	if block := s.Module.Top().Backend; block != nil && block.Type == "local" {
		if name, _ := tfconfig.Text(tfconfig.Attribute(block.Body, "path")); !filepath.IsAbs(name) {
			return name
		}
	}
	return ""
}

// anchorOwnStatePath leaves a state that a module keeps beside its directory where
// it is. One inside would be written to the module, and so goes under Dir.
func (s *Stores) anchorOwnStatePath(ctx context.Context, request *location.Request) {
	name := s.ownStatePath()
	if name == "" || request.Block == nil || request.Settings["path"] != nil {
		return
	}
	if dir := s.Run.Dir.Copy().From(); dir != "" && !filepath.IsLocal(name) {
		request.Block["path"], request.Settings["path"] = nil, filepath.Join(dir, name)
	} else if s.Receipt.State.Backend == "" {
		s.Run.Report.Notify(ctx, "keeping the state under %s, and not at the module's path %q", request.StateDir, name)
	}
}

// anchorOwnWorkspaces does the same for a named workspace, unless that is under Dir already.
func (s *Stores) anchorOwnWorkspaces(request *location.Request) {
	from, named := s.Run.Dir.Copy().From(), request.Workspace != "" && request.Workspace != location.DefaultWorkspace
	dir, _ := request.Block["workspace_dir"].(string)
	beside := from != "" && dir != "" && !filepath.IsLocal(dir) && !filepath.IsAbs(dir)
	if named && beside && request.Settings["workspace_dir"] == nil && !exists(filepath.Join(request.StateDir, filepath.Base(dir), request.Workspace)) {
		request.Settings["workspace_dir"] = filepath.Join(from, dir)
	}
}

// refuseStrayState stops a deployment that would create again what a state file
// in the module already tracks.
func (s *Store) refuseStrayState(requested string) error {
	files := s.Module.SourceFiles
	if files == nil || s.Module.Name != "" {
		return nil
	}
	workspace := cmp.Or(requested, s.Module.SelectedWorkspace)
	used, _ := os.Stat(s.At.File)
	for _, name := range []string{"terraform.tfstate", path.Join("terraform.tfstate.d", workspace, "terraform.tfstate"), path.Clean(s.ownStatePath())} {
		data, err := readBounded(files, name)
		_, unreadable := errors.AsType[*fs.PathError](err)
		if state, parseErr := statefile.Parse(data); unreadable || err == nil && parseErr == nil && !state.HasObjects() {
			continue
		}
		if info, err := fs.Stat(files, name); err == nil && used != nil && os.SameFile(info, used) {
			continue
		}
		return fault.Invalid.Errorf("%s is a state that this deployment would ignore. To adopt it, %s; else remove it",
			filepath.Join(s.Module.SourceDir, name), s.wayToAdopt(name, workspace, requested))
	}
	return nil
}

func readBounded(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return bounded.ReadAll(file, statefile.MaxSize)
}

func (s *Store) wayToAdopt(name, workspace, requested string) string {
	switch named := strings.HasPrefix(name, "terraform.tfstate.d/"); {
	case named && requested == "":
		return "deploy its workspace, " + workspace
	case s.At.File == "":
		return "store it in the backend with terraform state push, and take the file away"
	case named:
		return "move it to " + s.At.File
	default:
		return "move it out of the module and name it as the local backend's path (--backend local --backend-config path=FILE)"
	}
}
