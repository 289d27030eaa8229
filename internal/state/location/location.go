// Package location works out exactly which state a deployment uses, from the
// caller's backend settings, the module's block and the environment.
package location

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// DefaultWorkspace is the workspace that needs no workspace command.
const DefaultWorkspace = "default"

// Request is everything that decides a location. Settings are decoded JSON.
type Request struct {
	Type string
	// Block holds the constant settings of the module's block, if that is used.
	Block map[string]any
	// Computed is set if that block has further settings, made from variables.
	Computed bool
	// Settings are the caller's, and win over Block.
	Settings      map[string]any
	ID, Workspace string
	Env           map[string]string
	// StateDir takes local state that the caller gave no place.
	StateDir string
	// OldS3 is set for Terraform before 1.6, whose s3 backend has other names.
	OldS3 bool
	// NoS3SkipAccount is set for Terraform before 1.6.1, which lacks skip_requesting_account_id.
	NoS3SkipAccount bool
	// NoS3SkipChecksum is set for Terraform before 1.6.3, which lacks skip_s3_checksum.
	NoS3SkipChecksum bool
}

// Location is one state in one backend.
type Location struct {
	Type string
	// Settings are what Terraform needs beyond the module's block, and Tokens what it
	// needs in its CLI configuration, by host.
	Settings map[string]any
	Tokens   map[string]string
	// Workspace is the one that Terraform must select.
	Workspace string
	// Identity is equal for equal states, and does not depend on credentials.
	Identity string
	// File is the path of a local state, else empty.
	File    string
	Secrets []string

	all      map[string]any    // Block and the caller's settings
	env      map[string]string // as requested
	computed bool
}

// Resolve returns the location, or why the request cannot be served.
func Resolve(r Request) (*Location, error) {
	workspace := cmp.Or(r.Workspace, DefaultWorkspace)
	l := &Location{Type: r.Type, Workspace: workspace, env: r.Env, all: map[string]any{}, computed: r.Computed}
	l.Settings, _ = tfvalue.MapStrings(r.Settings, strings.Clone, func(text string) string {
		if strings.Contains(text, "{workspace}") {
			l.Workspace = DefaultWorkspace
		}
		return strings.NewReplacer("{id}", backend.Name(r.ID), "{workspace}", backend.Name(workspace)).Replace(text)
	}).(map[string]any)
	maps.Copy(l.all, r.Block)
	maps.Copy(l.all, l.Settings)
	if err := l.checkWorkspace(workspace, r.Settings); err != nil {
		return nil, err
	}
	if l.Hosted() {
		if err := l.chooseHosted(r.Block != nil); err != nil {
			return nil, err
		}
	}
	if name, ok := l.Settings["path"].(string); ok && l.Type == "local" && name != "" {
		absolute, err := filepath.Abs(name) // from another directory it is another state
		if err != nil {
			return nil, err
		}
		l.set("path", absolute)
	}
	l.Identity = l.identity()
	l.Secrets = append(redact.InSettings(l.all), redact.Likely(connectionPassword(l.Setting("conn_str")))...)
	l.Secrets = append(l.Secrets, secretHeaders(l.Texts("headers"))...)

	switch l.Type {
	case "local":
		if r.Computed && l.Setting("path") == "" {
			return nil, fault.Invalid.Errorf("the local backend's block uses variables, which tfsafe does not evaluate: give its path as a backend setting")
		}
		if err := l.placeLocal(r.StateDir); err != nil {
			return nil, err
		}
	case "http":
		if err := l.checkHTTP(); err != nil {
			return nil, err
		}
	case "kubernetes":
		l.preferServiceAccount()
	case "s3":
		if err := l.fitS3(r); err != nil {
			return nil, err
		}
	case "azurerm":
		if err := l.checkAzure(); err != nil {
			return nil, err
		}
	case "cloud":
		l.takeToken()
	}
	return l, nil
}

// Setting returns the value that the backend will see, as text. A dot leads into
// a nested block.
func (l *Location) Setting(name string) string {
	value := l.Value(name)
	if value == nil {
		return l.env[kinds[l.Type].env[name]]
	}
	return fmt.Sprint(value)
}

// Value returns a setting as it was given, or nil.
func (l *Location) Value(name string) any {
	var value any = l.all
	for part := range strings.SplitSeq(name, ".") {
		value = nested(value)[part]
	}
	return value
}

// Texts returns a setting that is a map of texts, in which null is the empty one.
func (l *Location) Texts(name string) map[string]string {
	texts := map[string]string{}
	for key, value := range nested(l.Value(name)) {
		texts[key] = fmt.Sprint(cmp.Or[any](value, ""))
	}
	return texts
}

func (l *Location) set(name string, value any) { l.Settings[name], l.all[name] = value, value }

var kubernetesLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

func (l *Location) checkWorkspace(requested string, settings map[string]any) error {
	if requested == DefaultWorkspace {
		return nil
	}
	if l.Workspace == DefaultWorkspace {
		if !l.namedBy(settings, "{workspace}") {
			return fault.NoWorkspaces.Errorf("{workspace} stands only in settings that do not name the state, "+
				"so all workspaces would share one: put it in %s", strings.Join(kinds[l.Type].identity, " or "))
		}
		return nil
	}
	if l.Capabilities().Workspaces.Support == backend.No {
		return NoWorkspaces(l.Type, requested)
	}
	illegal := url.PathEscape(requested) != requested || strings.HasPrefix(requested, ".") || strings.HasPrefix(requested, "-")
	if illegal || l.Type == "kubernetes" && !kubernetesLabel.MatchString(requested) {
		return fault.Invalid.Errorf("the %s backend cannot have a workspace called %q: use lower-case letters, digits "+
			"and dashes, or put {workspace} in the backend's settings to have a legal name derived", l.Type, requested)
	}
	return nil
}

// namedBy reports whether mark stands in a setting that names the state.
func (l *Location) namedBy(settings map[string]any, mark string) bool {
	raw := Location{all: settings}
	return slices.ContainsFunc(l.identitySettings(), func(name string) bool { return strings.Contains(raw.Setting(name), mark) })
}

// NoWorkspaces is the error for a named workspace on a backend that has none.
func NoWorkspaces(backendType, workspace string) error {
	if backendType == "cloud" || backendType == "remote" {
		return fault.NoWorkspaces.Errorf("the %s backend's settings name one workspace, so it cannot hold %q: leave Workspace empty, "+
			"or put {workspace} in that name", backendType, workspace)
	}
	return fault.NoWorkspaces.Errorf("the %s backend has no workspaces, so it cannot hold %q: put {workspace} in its "+
		"address to give each workspace a state of its own, or use the default workspace", backendType, workspace)
}

func (l *Location) identitySettings() []string {
	if names := kinds[l.Type].identity; names != nil {
		return names
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.all)), redact.IsSecretName)
}

func (l *Location) identity() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", l.Type, l.Workspace)
	for _, name := range l.identitySettings() {
		fmt.Fprintf(hash, " %q", withoutCredentials(l.Setting(name)))
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// placeLocal keeps local state out of the module's private copy.
func (l *Location) placeLocal(stateDir string) error {
	locate := func(name, fallback string) (string, error) {
		given := l.Setting(name)
		switch {
		case given == "":
			return fallback, nil
		case l.Settings[name] != nil || filepath.IsAbs(given):
			return filepath.Abs(given)
		default: // relative to the module, which is never written to
			return filepath.Join(stateDir, filepath.Base(given)), nil
		}
	}
	file, err := locate("path", filepath.Join(stateDir, "terraform.tfstate"))
	if err != nil {
		return err
	}
	workspaces, err := locate("workspace_dir", file+".d")
	if err != nil {
		return err
	}
	l.set("path", file)
	l.set("workspace_dir", workspaces)
	if l.File = file; l.Workspace != DefaultWorkspace {
		l.File = filepath.Join(workspaces, l.Workspace, "terraform.tfstate")
	}
	return nil
}

func (l *Location) preferServiceAccount() {
	chosen := cmp.Or(l.Setting("host"), l.Setting("config_path"), l.Setting("config_paths"), l.Setting("in_cluster_config"))
	if chosen == "" && l.env["KUBERNETES_SERVICE_HOST"] != "" {
		l.set("in_cluster_config", true)
	}
}

// takeToken keeps a cloud block's token out of the settings. That block takes none from
// init, so they are written into the module's directory.
func (l *Location) takeToken() {
	if token, _ := l.Settings["token"].(string); token != "" {
		l.Tokens = map[string]string{cmp.Or(l.Setting("hostname"), "app.terraform.io"): token}
	}
	delete(l.Settings, "token")
}
