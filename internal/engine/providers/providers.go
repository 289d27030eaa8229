// Package providers hands Terraform the providers of one call: straight from the
// store, behind a gateway, or as tfsafe's own plugins for scripts. It also serves the
// gateways that record an apply.
package providers

import (
	"cmp"
	"context"
	"os"
	"path"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Use is what the providers are wanted for. It decides which scripts can run, and whether
// a gateway may leave out the types that the module does not name.
type Use int

// The uses.
const (
	ToPlan Use = iota
	ToDeploy
	ToDestroy
	// ByHand is for the caller's own commands.
	ByHand
)

// LauncherRemedy is the advice wherever a launcher is missing.
const LauncherRemedy = "call tfsafe.Main() first in main, or set Config.Launcher to the tfsafe command"

// Request says what is needed, and where it comes from.
type Request struct {
	Run    rundir.Runner
	Module *worktree.Module
	Use    Use
	// State may still need providers that the module does not. It can be nil.
	State *statefile.State
	// Pinned are the receipt's versions, for a state whose mark has none.
	Pinned map[string]string
	// Transcribe puts every provider behind a gateway that has its calls taken down.
	Transcribe bool

	Installer *install.Installer
	Hold      *install.Hold
	// Pool can be nil.
	Pool *Pool
}

func (r Request) config() inputs.Config { return r.Run.Inputs.Config }

// Wanted lists what the modules need, and what only the state still does.
func (r Request) Wanted() install.ProviderRequest {
	required := tfconfig.Requirements(r.Module.Tree)
	if r.Run.Features.ImportsImplyProviders {
		for _, address := range r.Module.Top().ImportProviders() {
			required[address] += ""
		}
	}
	if r.State != nil {
		for _, address := range r.State.Providers() {
			if _, declared := required[address]; !declared && address != tfconfig.BuiltinProvider {
				required[r.migrated(address)] += ""
			}
		}
	}
	given := r.Run.Inputs.Given
	wanted := install.ProviderRequest{Required: required, Preferred: r.Pinned, Upgrade: given.Upgrade, UpgradeProviders: given.UpgradeProviders}
	if r.State != nil && len(r.State.Mark.Providers) > 0 {
		wanted.Preferred = r.State.Mark.Providers
	}
	// Terraform reads no child's lock file. But it may be all that says what an unconverted state was applied with.
	isLastWord := r.State != nil && r.State.Unconverted && len(wanted.Preferred) == 0 && !wanted.Upgrade
	if r.Module.Name == "" || isLastWord {
		wanted.LockFile = r.Run.LockFile()
	}
	return wanted
}

// migrated returns the address that a state's provider gets if the configuration
// does not name it: OpenTofu moves those of Terraform's registry to its own.
func (r Request) migrated(address string) string {
	if rest, ok := strings.CutPrefix(address, tfconfig.DefaultRegistry(false)+"/"); ok {
		return tfconfig.DefaultRegistry(r.Run.Features.OpenTofu) + "/" + rest
	}
	return address
}

// Lease is the providers that all commands use until it is closed.
type Lease struct {
	request   Request
	providers []install.Provider
	// gateway is the configured mode, until a plan has failed behind a gateway.
	gateway inputs.Mode
	// unserved are the scripts that are left to the stock plugins for want of a launcher.
	unserved []scan.Site
	// overrides has each provider's directory, and trimmed the schemas of those behind a gateway.
	overrides map[string]string
	trimmed   map[string]gateway.Schema
	// socketDir is where plugins can do without TLS, if anywhere.
	socketDir string
	// lending is nil unless gateways borrow their providers.
	lending *lending
	// transcriber is nil unless the request asks for a transcript.
	transcriber *gateway.Transcriber
	// inexact is set if a schema was stored for another environment.
	inexact bool
	// planned is set while the last plan has succeeded, and the others once Recover has done that.
	planned, retried, repaired bool
}

// Supply makes each provider an override. Terraform then neither installs nor hashes
// it: the store has verified it.
func Supply(ctx context.Context, request Request) (*Lease, error) {
	if err := refuseLegacy(request.State); err != nil {
		return nil, err
	}
	inState := map[string]string{}
	for address := range request.Wanted().Required {
		inState[path.Base(address)] = min(cmp.Or(inState[path.Base(address)], address), address)
	}
	unused, err := request.Module.ConfigureProviders(inState)
	if err != nil {
		return nil, err
	}
	if err := request.Module.RefuseMistypedProviders(request.State); err != nil {
		return nil, err
	}
	if err := request.Module.KeepSecretOutputs(request.State); err != nil {
		return nil, err
	}
	for _, key := range unused {
		request.Run.Report.Notify(ctx, "leaving out the settings for provider %s, which the module does not use", key)
	}
	lease := &Lease{request: request, gateway: request.config().Gateway}
	if err := lease.supply(ctx); err != nil {
		lease.Close(ctx)
		return nil, err
	}
	return lease, nil
}

// refuseLegacy is for a state from before Terraform 0.13, when providers had no namespace. It can be nil.
func refuseLegacy(state *statefile.State) error {
	for _, address := range cmp.Or(state, &statefile.State{}).Providers() {
		if tfconfig.IsLegacyProvider(address) {
			return fault.Invalid.Errorf("the state's provider %s has no namespace: give it its full address with ReplaceProvider (state replace-provider)", address)
		}
	}
	return nil
}

// choose takes the providers from the store, and finds the place for their sockets.
func (l *Lease) choose(ctx context.Context) (err error) {
	l.providers, err = l.request.Hold.Providers(ctx, l.request.Wanted())
	if len(l.providers) > 0 && !l.providerRunsScripts() {
		l.socketDir = l.request.socketDir()
	}
	return err
}

func (l *Lease) supply(ctx context.Context) (err error) {
	l.closeLender(ctx, false)
	if err := l.choose(ctx); err != nil {
		return err
	}
	if err := l.request.Module.UseVersions(l.Versions()); err != nil {
		return err
	}
	l.overrides = map[string]string{}
	for _, provider := range l.providers {
		l.overrides[provider.Source] = provider.Dir
	}
	if l.unserved, err = l.request.serveScripts(ctx, l.overrides); err != nil {
		return err
	}
	if err := l.openTranscriber(); err != nil {
		return err
	}
	if err := l.serveGateways(ctx); err != nil {
		return err
	}
	if err := l.request.restoreEnvironment(l.providers, l.overrides); err != nil {
		return err
	}
	return l.use(ctx, l.overrides)
}

// Close removes the gateways, and ends the providers or leaves them to the pool.
func (l *Lease) Close(ctx context.Context) {
	l.closeLender(ctx, l.planned)
	l.closeTranscriber()
	_ = l.request.Run.UseProviders(nil)
	_ = l.request.removeLocalExec()
	_ = os.RemoveAll(l.request.Run.Dir.Gateways())
}

// Versions maps each provider's address to the version that was chosen.
func (l *Lease) Versions() map[string]string {
	versions := map[string]string{}
	for _, provider := range l.providers {
		versions[provider.Source] = provider.Version
	}
	return versions
}

// Recover looks at how a plan has ended. If it has failed, and Recover can give the providers
// another form, or repair one, it does, and reports that the plan is worth making again.
// So it does for a plan that is to be applied, and that may rest on what a kept provider has cached.
func (l *Lease) Recover(ctx context.Context, planned *exec.Plan, failure error) (bool, error) {
	l.planned = failure == nil
	if ctx.Err() != nil {
		return false, nil
	}
	if l.planned {
		findsWork := len(planned.Changes)+len(planned.Drift)+len(planned.Outputs) > 0
		if !findsWork || l.request.Use == ToPlan || l.lending == nil || !l.lending.kept {
			return false, nil
		}
		return true, l.supply(ctx)
	}
	if why := l.shortcutTaken(); why != "" && fault.Of(failure) != fault.StateLocked {
		l.request.Run.Report.Notify(ctx, "planning again, since the plan has failed with %s", why)
		l.retried = true
		return true, l.supply(ctx)
	}
	if why := gatewayTrouble(failure); why != "" && len(l.trimmed) > 0 {
		// For the rest of the call, so that a plan, its diff and its apply get the same providers.
		l.request.Run.Report.Notify(ctx, "planning again without the provider gateway, since %s", why)
		l.gateway = inputs.Never
		return true, l.supply(ctx)
	}
	if l.repaired || !rundir.Means(failure, wording.ProviderNotStarted) {
		return false, nil
	}
	l.repaired = true
	if repaired, err := l.request.Installer.Repair(ctx, l.request.Wanted()); err != nil || !repaired {
		return false, err
	}
	return true, l.supply(ctx)
}

// shortcutTaken names what a plan got from an earlier call, and a second one would get afresh.
func (l *Lease) shortcutTaken() string {
	switch {
	case l.lending != nil && l.lending.kept:
		return "a provider that the pool had kept"
	case l.inexact:
		return "a schema that was stored for another environment"
	default:
		return ""
	}
}

// Unused returns the addresses of the state's objects whose provider no module uses.
func (l *Lease) Unused() (addresses []string) {
	used := tfconfig.Requirements(l.request.Module.Tree)
	for _, resource := range l.request.State.Resources {
		provider := resource.ProviderAddress()
		_, direct := used[provider]
		if _, migrated := used[l.request.migrated(provider)]; direct || migrated || provider == tfconfig.BuiltinProvider || !resource.Managed() {
			continue
		}
		for _, instance := range resource.Instances {
			addresses = append(addresses, resource.Address(instance))
		}
	}
	return addresses
}
