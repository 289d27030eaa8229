package statestore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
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

// openAnchored decides where a local state is that the caller gives no path. One that the module
// keeps beside its directory stays there. One inside is used only in place, where writing to the
// module is allowed, and only if the deployment has none under Dir. Any other goes under Dir.
func (s *Stores) openAnchored(request location.Request) (*Store, error) {
	if request.Type != "local" {
		return s.open(request)
	}
	request.Settings = maps.Clone(request.Settings)
	request.Block = maps.Clone(request.Block)
	from := s.Module.LocalDirectory()
	if beside := ownSetting(request, "path"); from != "" && beside != "" && !filepath.IsLocal(beside) {
		request.Settings["path"] = filepath.Join(from, beside)
	}
	store, err := s.open(request)
	if err != nil || hasContent(store.At.File) && reach.Within(request.StateDir, store.At.File) {
		return store, err
	}

	// These are the setting that leads to the state, its default, and the state's file by that default.
	setting := "path"
	usual := "terraform.tfstate"
	file := usual
	if store.At.Workspace != location.DefaultWorkspace {
		setting = "workspace_dir"
		usual = "terraform.tfstate.d"
		file = filepath.Join(usual, store.At.Workspace, file)
	}
	own := ownSetting(request, setting)
	dir := s.Module.OwnDirectory()
	switch {
	case own != "" && !filepath.IsLocal(own) && from != "":
		request.Settings[setting] = filepath.Join(from, own)
	case dir != "" && own != "", dir != "" && reach.Within(request.StateDir, store.At.File) && exists(filepath.Join(dir, file)):
		request.Settings[setting] = filepath.Join(dir, cmp.Or(own, usual))
	default:
		return store, nil
	}
	return s.open(request)
}

// ownSetting returns a relative path of the module's own block, unless the caller replaces it.
func ownSetting(request location.Request, name string) string {
	path, _ := request.Block[name].(string)
	if request.Settings[name] != nil || filepath.IsAbs(path) {
		return ""
	}
	return path
}

func hasContent(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Size() > 0
}

// noteIgnoredPath speaks once, before the deployment has a state.
func (s *Store) noteIgnoredPath(ctx context.Context) {
	if name := ownSetting(s.request, "path"); name != "" && s.Receipt().State.Backend == "" && reach.Within(s.request.StateDir, s.At.File) {
		s.Run.Report.Notify(ctx, "keeping the state under %s, and not at the module's path %q", s.request.StateDir, name)
	}
}

// HasObjectsWithoutOwner is false of a file that cannot be read, which the check of the state reports.
func HasObjectsWithoutOwner(file string) bool {
	state, err := readFile(file)
	return err == nil && state.HasObjects() && state.Mark.Owner == ""
}

// refuseSecondAdoption is for a state that is shared with plain Terraform, whose applies remove the owner.
func (s *Store) refuseSecondAdoption() error {
	if s.Module.OwnDirectory() == "" || s.Receipt().State.Backend != "" || !HasObjectsWithoutOwner(s.At.File) {
		return nil
	}
	if other := s.Run.Dir.UserOf(s.At.Identity); other != "" {
		return fault.Invalid.Errorf("%s is the state of the deployment %q: use that ID, or give this one a workspace or a backend of its own", s.At.File, other)
	}
	return nil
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
		if s.isOtherWorkspaces(name) {
			continue
		}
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

// isOtherWorkspaces is true, in place, of the default workspace's state while another is in use.
func (s *Store) isOtherWorkspaces(name string) bool {
	return s.Module.OwnDirectory() != "" && s.At.File != "" && s.At.Workspace != location.DefaultWorkspace && !strings.HasPrefix(name, "terraform.tfstate.d/")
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
	case s.Module.OwnDirectory() == "" && !hasContent(s.At.File):
		return "set InPlace (--in-place), or move it to " + s.At.File
	case named:
		return "move it to " + s.At.File
	default:
		return "move it out of the module and name it as the local backend's path (--backend local --backend-config path=FILE)"
	}
}
