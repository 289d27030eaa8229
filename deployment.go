package tfsafe

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/redact"
)

// Deployment is one module, with its inputs and its state. Printing it shows only
// its ID and source.
type Deployment struct {
	// ID names the deployment for life, and is recorded in its state. It can be any
	// text. Under a new ID all objects are created again, so it must survive a restore
	// from backup, which the UID of a Kubernetes object does not.
	ID string

	// The module.

	// Source is the module: a directory, an archive file or URL, a git address as
	// Terraform writes them, or a registry address.
	Source string
	// Version is required for a registry address. It may be a constraint.
	Version string
	// Files are laid over Source, or are the module if Source is empty.
	Files fs.FS
	// ModuleName, if set, calls the module as a child of that name, so that its
	// resources are at module.NAME. Otherwise it runs as the root module.
	ModuleName string
	// InPlace runs the module in Source itself, and not in a private copy. It is for a
	// checkout that is the caller's to write to, and excludes Files and ModuleName.
	InPlace bool
	// PreferInPlace is like InPlace for a Source that is a directory and can be written to. It
	// leaves in its private copy a deployment that was applied in one, and any other module.
	PreferInPlace bool
	// Relocate runs the module where a new deployment of it would run, and accepts what its
	// new path changes. Otherwise a deployment keeps its place, which the state may hold.
	Relocate bool
	// Credentials maps a host to a token, or to "user:password", for the download
	// of modules over https: from git, registries and archives.
	Credentials map[string]string
	// Upgrade takes the newest providers and child modules that the constraints
	// allow, in place of those last applied. It is Invalid if the module's lock file
	// holds a provider back.
	Upgrade bool
	// UpgradeProviders is like Upgrade for these providers alone, named as in "hashicorp/aws".
	UpgradeProviders []string
	// OwnInstall, if set, takes the place of all of [Config.Install] for this call: the binary, the
	// mirrors and their logins. What those bring serves no deployment that has other ones.
	OwnInstall *install.Config

	// Its inputs.

	// Vars are the input variables, as encoding/json sees them. Strings stay text, and numbers
	// exact. An [outputs.Value] or [outputs.Set] at any depth is its exact value, and stays secret
	// if it was. See also [VarText]. A variable that the module does not declare is an error.
	Vars map[string]any
	// VarFiles are files of variables in HCL or JSON. A relative path is looked for in the
	// current directory and in the module, and is Invalid if both have it.
	VarFiles []string
	// VarLayers are further sources of variables. A later source wins, in the order VarFiles, VarLayers, Vars.
	VarLayers []VarLayer
	// AllowUnusedVars leaves out the variables that the module does not declare, with a notice.
	AllowUnusedVars bool
	// Providers maps a provider's local name, or "name.alias", to settings that
	// merge over the module's own block. A nested block is a map. A key that serves nothing
	// is Invalid if it looks meant for a provider that has got no settings, and else left out.
	Providers map[string]map[string]any
	// Env is added to the environment of Terraform, its providers and scripts.
	Env map[string]string
	// CredentialFiles maps a variable of the environment, such as KUBE_CONFIG_PATH, to the
	// content of the file that it is to name. The file is private, and lasts only for the call.
	CredentialFiles map[string][]byte
	// SecretFiles maps a path from the module's directory to the content of a private file, which
	// lies there for the call and is hidden like CredentialFiles. In place, the path must be free.
	SecretFiles map[string][]byte
	// POSIXShell gives local-exec commands that name no interpreter to a POSIX shell
	// on Windows, not to cmd.exe. It is for modules that were written for Unix.
	POSIXShell bool
	// Secrets are values to hide in errors, events and plans. An output that holds
	// one is flagged sensitive. There is no need to list what Terraform marks sensitive, nor
	// settings and environment variables with names such as "password" or "API_TOKEN".
	Secrets []string

	// Its state.

	// Backend says where the state is. The zero value is the module's own block.
	Backend backend.Config
	// Workspace is empty for the default one.
	Workspace string
	// AllowUnlocked accepts a change to a state whose backend is known to have no lock, where two
	// runs at once lose track of objects. A backend that has a lock is locked all the same.
	AllowUnlocked bool

	// The plan.

	// Targets, if there are any, limit a plan to these addresses and what they depend on.
	// With ModuleName, an address here or below may leave out "module.NAME".
	Targets []string
	// Replace has these instances replaced, by every Deploy that names them.
	Replace []string
	// Imports maps an address to the ID of an object to adopt there. One that is in the state
	// already is passed over. Destroy ignores Replace and Imports.
	Imports map[string]string
	// NoRefresh plans from the state without reading the objects. RefreshOnly changes no object,
	// and only brings the state up to date.
	NoRefresh, RefreshOnly bool
	// MaxAge is how long a plan that has found nothing to do spares later calls theirs, while Dir, the
	// module, the inputs and the state are the same. Observe then makes a quick check, which still finds
	// all drift. Deploy makes no check at all, so drift goes unseen. Targets, NoRefresh, RefreshOnly,
	// upgrades and PlanJSON always plan.
	MaxAge time.Duration
	// NoLock has Observe plan without the state's lock. Other calls ignore it.
	NoLock bool
	// Parallelism bounds Terraform's operations under way. Zero is its default, 10.
	Parallelism int
	// LockTimeout, unless zero, takes the place of the engine's.
	LockTimeout time.Duration

	// The log.

	// Log gets Terraform's output as it runs, that of provisioners included, with secrets hidden.
	Log io.Writer
	// LogLevel, from "ERROR" to "TRACE", adds Terraform's own log after each plan and apply.
	LogLevel string

	// Approval.

	// Approve is asked before a plan with changes or an upgrade is applied. Nil approves all but
	// one that has [Plan.DeletesEverything] set.
	Approve Approver
	// Diff has every plan described, as by [Plan.Describe].
	Diff bool
	// PlanJSON is like Diff, and also sets [Plan.JSON].
	PlanJSON bool

	// Recovery.

	// Receipt is the last one returned for this ID. tfsafe keeps a copy beside the state, so
	// this one is a witness from outside: it notices a deleted bucket or a changed address.
	Receipt string
	// Checkpoint, if set, must store the receipt durably, in place of the copy beside the
	// state. It is called before each apply, and if it fails nothing is applied.
	Checkpoint func(ctx context.Context, receipt string) error
	// Stash, if set, takes the place of that copy, and lets another machine recover from the
	// loss of this one. While it fails, no call starts and no create begins.
	Stash Stash
	// Accept holds the tokens of the incidents to go past. See [IncidentError].
	Accept []string
}

// Pinned returns the deployment with its source fixed to a [Result.Revision] of it, so that a branch or a
// constraint that has moved on no longer counts. It returns the deployment as it is, and false, for an empty
// revision, and for a source that cannot name one: a directory, an archive, or a URL that points to another address.
func (d Deployment) Pinned(revision string) (_ Deployment, ok bool) {
	d.Source, d.Version, ok = source.Pin(d.Source, d.Version, revision)
	return d, ok
}

// Format implements [fmt.Formatter], so that no verb prints an input.
func (d Deployment) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "deployment %q of %q", d.ID, redact.URL(d.Source))
}

// LogValue implements [slog.LogValuer].
func (d Deployment) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(d)) }

// request hands the deployment to the engine. A test fails on a field that is left out.
func (d Deployment) request() engine.Request {
	request := engine.Request{Deployment: inputs.Deployment{
		ID: d.ID,

		Source: d.Source, Version: d.Version, Files: d.Files, ModuleName: d.ModuleName,
		InPlace: d.InPlace, PreferInPlace: d.PreferInPlace, Relocate: d.Relocate, Credentials: d.Credentials, Upgrade: d.Upgrade,
		UpgradeProviders: d.UpgradeProviders, OwnInstall: d.OwnInstall,

		Vars: varsForEngine(d.Vars), VarFiles: d.VarFiles, VarLayers: layersForEngine(d.VarLayers),
		AllowUnusedVars: d.AllowUnusedVars, Providers: d.Providers,
		Env: d.Env, CredentialFiles: d.CredentialFiles, SecretFiles: d.SecretFiles, POSIXShell: d.POSIXShell, Secrets: d.Secrets,

		Backend: d.Backend, Workspace: d.Workspace, AllowUnlocked: d.AllowUnlocked,

		Targets: d.Targets, Replace: d.Replace, Imports: d.Imports, NoRefresh: d.NoRefresh, RefreshOnly: d.RefreshOnly,
		MaxAge: d.MaxAge, NoLock: d.NoLock, Parallelism: d.Parallelism, LockTimeout: d.LockTimeout,

		Log: d.Log, LogLevel: d.LogLevel, Diff: d.Diff, PlanJSON: d.PlanJSON,

		Receipt: d.Receipt, Checkpoint: d.Checkpoint, Stash: d.Stash, Accept: d.Accept,
	}}
	if d.Approve != nil {
		request.Approve = d.Approve.ask
	}
	return request
}
