package inputs

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
)

const maxIDLength = 4096

// logLevels are those of TF_LOG.
var logLevels = []string{"", "TRACE", "DEBUG", "INFO", "WARN", "ERROR"}

// Deployment has the fields of the root package's, which documents them. A new field also
// needs a line in [Inputs.classes].
type Deployment struct {
	ID string

	Source, Version, ModuleName string
	Files                       fs.FS
	InPlace, PreferInPlace      bool
	Relocate, Upgrade           bool
	UpgradeProviders            []string
	Credentials                 map[string]string

	Vars                        map[string]any
	VarLayers                   []VarLayer
	VarFiles, Secrets           []string
	Providers                   map[string]map[string]any
	Env                         map[string]string
	CredentialFiles             map[string][]byte
	SecretFiles                 map[string][]byte
	AllowUnusedVars, POSIXShell bool

	OwnInstall *install.Config

	Backend       backend.Config
	Workspace     string
	AllowUnlocked bool

	Targets, Replace               []string
	Imports                        map[string]string
	NoRefresh, RefreshOnly, NoLock bool
	MaxAge, LockTimeout            time.Duration
	Parallelism                    int

	Log            io.Writer
	LogLevel       string
	Diff, PlanJSON bool

	Receipt    string
	Checkpoint func(ctx context.Context, receipt string) error
	Stash      Stash
	Accept     []string
}

// Stash has the methods of the root package's, which documents them.
type Stash interface {
	Put(ctx context.Context, id, name string, data []byte) error
	Get(ctx context.Context, id, name string) ([]byte, error)
	List(ctx context.Context, id string) ([]string, error)
	Delete(ctx context.Context, id, name string) error
}

// KeepsReceiptBeside reports whether the receipt goes into the state's own backend.
func (d Deployment) KeepsReceiptBeside() bool {
	return d.Stash == nil && d.Checkpoint == nil
}

// Partial reports whether a plan will leave out some of the configuration.
func (d Deployment) Partial() bool { return len(d.Targets) > 0 || d.RefreshOnly }

// Upgrades reports whether the caller asks for any newer version.
func (d Deployment) Upgrades() bool { return d.Upgrade || len(d.UpgradeProviders) > 0 }

// MayRepeatCheck reports whether MaxAge can let an earlier plan stand in for a new one.
func (d Deployment) MayRepeatCheck() bool {
	return d.MaxAge > 0 && !d.Partial() && !d.NoRefresh && !d.Upgrades() && !d.PlanJSON
}

func (d Deployment) validate() error {
	switch {
	case strings.TrimSpace(d.ID) == "":
		return fault.Invalid.Errorf("the deployment has no ID: give it one that it keeps for life")
	case len(d.ID) > maxIDLength || !utf8.ValidString(d.ID):
		return fault.Invalid.Errorf("a deployment's ID must be UTF-8 text of at most %d bytes", maxIDLength)
	case d.Parallelism < 0 || d.LockTimeout < 0 || d.MaxAge < 0:
		return fault.Invalid.Errorf("Parallelism, LockTimeout and MaxAge cannot be negative")
	case d.RefreshOnly && (d.NoRefresh || len(d.Replace) > 0):
		return ErrRefreshOnly
	case !slices.Contains(logLevels, strings.ToUpper(d.LogLevel)), d.LogLevel != "" && d.Log == nil:
		return fault.Invalid.Errorf("LogLevel needs a Log (--log), and is one of%s", strings.Join(logLevels, " "))
	case d.InPlace && (d.Files != nil || d.ModuleName != ""):
		return fault.Invalid.Errorf("InPlace runs Source as it is: leave out Files and ModuleName")
	case d.ModuleName != "" && !hclsyntax.ValidIdentifier(d.ModuleName):
		return fault.Invalid.Errorf("ModuleName %q must be a letter, then letters, digits, _ and -", d.ModuleName)
	}
	for key, settings := range d.Providers {
		name, alias, aliased := strings.Cut(key, ".")
		validKey := hclsyntax.ValidIdentifier(name) && (!aliased || hclsyntax.ValidIdentifier(alias))
		if _, setsAlias := settings["alias"]; setsAlias || !validKey {
			return fault.Invalid.Errorf(`provider %q: the key must be like "aws" or "aws.west", and the settings hold no alias`, key)
		}
	}
	return nil
}

// ErrRefreshOnly is for RefreshOnly beside something that it contradicts.
var ErrRefreshOnly = fault.Invalid.Errorf("RefreshOnly changes no object: use it without NoRefresh and Replace, and not to destroy")
