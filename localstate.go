package tfsafe

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// ownStatePath returns the relative path in the module's local backend block, if any.
func (r *run) ownStatePath() string {
	if block := r.modules[0].Backend; block != nil && block.Type == "local" {
		if name, _ := tfconfig.Text(tfconfig.Attribute(block.Body, "path")); !filepath.IsAbs(name) {
			return name
		}
	}
	return ""
}

// anchorOwnStatePath leaves a state that a module keeps beside its directory where
// it is. One inside would be written to the module, and so goes under Dir.
func (r *run) anchorOwnStatePath(ctx context.Context, request *location.Request) {
	name := r.ownStatePath()
	if name == "" || request.Block == nil || request.Settings["path"] != nil {
		return
	}
	if dir := r.copy.From(); dir != "" && !filepath.IsLocal(name) {
		request.Block["path"], request.Settings["path"] = nil, filepath.Join(dir, name)
	} else if r.receipt.Backend == "" {
		r.notify(ctx, "keeping the state under %s, and not at the module's path %q", request.StateDir, name)
	}
}

// refuseStrayState stops a deployment that would create again what a state file
// in the module already tracks.
func (r *run) refuseStrayState() error {
	files := r.deployment.Files
	if r.sourceDir != "" {
		files = os.DirFS(r.sourceDir)
	}
	if files == nil || r.deployment.ModuleName != "" {
		return nil
	}
	selected, _ := fs.ReadFile(files, ".terraform/environment")
	workspace := cmp.Or(r.deployment.Workspace, strings.TrimSpace(string(selected)))
	used, _ := os.Stat(r.location.File)
	for _, name := range []string{"terraform.tfstate", path.Join("terraform.tfstate.d", workspace, "terraform.tfstate"), path.Clean(r.ownStatePath())} {
		data, err := fs.ReadFile(files, name)
		if state, parseErr := statefile.Parse(data); err != nil || parseErr == nil && !state.HasObjects() {
			continue
		}
		if info, err := fs.Stat(files, name); err == nil && used != nil && os.SameFile(info, used) {
			continue
		}
		return fault.Invalid.Errorf("%s is a state that this deployment would ignore. To adopt it, %s; else remove it",
			filepath.Join(r.sourceDir, name), r.wayToAdopt(name, workspace))
	}
	return nil
}

func (r *run) wayToAdopt(name, workspace string) string {
	switch named := strings.HasPrefix(name, "terraform.tfstate.d/"); {
	case named && r.deployment.Workspace == "":
		return "deploy its workspace, " + workspace
	case r.location.File == "":
		return "store it in the backend with terraform state push, and take the file away"
	case named:
		return "move it to " + r.location.File
	default:
		return "move it out of the module and name it as the local backend's path (--backend local --backend-config path=FILE)"
	}
}
