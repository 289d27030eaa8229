package tfsafe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	goversion "github.com/hashicorp/go-version"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

func (r *run) ensureBinary(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseInstall)(&err)
	r.hold = r.installer.Hold()
	r.atEnd(r.hold.Release)
	r.binary, err = r.hold.Binary(ctx)
	return err
}

// repairedBinary has a binary that did not start, or died without a word, hashed
// again. It reports whether that found damage, and the call is worth another try.
func (r *run) repairedBinary(ctx context.Context, err *error) bool {
	start, isPath := errors.AsType[*fs.PathError](*err)
	failed, ran := errors.AsType[*exec.Error](*err)
	suspect := isPath && start.Path == r.binary.Path || ran && failed.ExitCode != 1 && failed.Stop == ""
	if !suspect || r.applied || ctx.Err() != nil {
		return false
	}
	repaired, repairErr := r.installer.Repair(ctx, install.ProviderRequest{})
	*err = cmp.Or(repairErr, *err)
	return repaired && repairErr == nil && r.goal != maintaining
}

// atLeast compares the binary's version. Every supported OpenTofu is like
// Terraform 1.9 in what tfsafe asks this for.
func (r *run) atLeast(terraformVersion string) bool {
	have, err := goversion.NewVersion(r.binary.Version)
	if r.tofu() {
		have, err = goversion.NewVersion("1.9")
	}
	want, wantErr := goversion.NewVersion(terraformVersion)
	return err == nil && wantErr == nil && !have.Core().LessThan(want)
}

// providerRequest lists what the modules need, and what only the state still does.
func (r *run) providerRequest() install.ProviderRequest {
	required := tfconfig.Requirements(r.modules)
	if r.state != nil {
		for _, address := range r.state.Providers() {
			if _, declared := required[address]; !declared && address != tfconfig.BuiltinProvider {
				required[r.migrated(address)] += ""
			}
		}
	}
	return install.ProviderRequest{
		Required: required, LockFile: r.copy.LockFile(), Preferred: r.receipt.Providers, Upgrade: r.deployment.Upgrade,
	}
}

// migrated returns the address that a state's provider gets if the configuration
// does not name it: OpenTofu moves those of Terraform's registry to its own.
func (r *run) migrated(address string) string {
	if rest, ok := strings.CutPrefix(address, tfconfig.DefaultRegistry(false)+"/"); ok {
		return tfconfig.DefaultRegistry(r.tofu()) + "/" + rest
	}
	return address
}

// supplyProviders hands Terraform each provider straight from the store. As they
// are overrides it neither installs nor hashes them: the store has vouched.
func (r *run) supplyProviders(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseProviders)(&err)
	if r.providers, err = r.hold.Providers(ctx, r.providerRequest()); err != nil {
		return err
	}
	overrides, versions := map[string]string{}, map[string]string{}
	for _, provider := range r.providers {
		overrides[provider.Source], versions[provider.Source] = provider.Dir, provider.Version
	}
	for _, key := range slices.Sorted(maps.Keys(r.providerSettings)) {
		if name, _, _ := strings.Cut(key, "."); generate.FindProvider(r.modules, name) == nil {
			r.notify(ctx, "leaving out the settings for provider %s, which the module does not use", key)
		}
	}
	r.receipt.Providers = versions
	if err := r.saveRecord(); err != nil {
		return err
	}
	if err := r.serveScripts(ctx, overrides); err != nil {
		return err
	}
	if err := r.serveGateways(ctx, overrides); err != nil {
		return err
	}
	return r.writeCLIConfig(overrides)
}

// repairProviders is for a provider that did not start, and reports whether
// another try is worthwhile.
func (r *run) repairProviders(ctx context.Context) (bool, error) {
	repaired, err := r.installer.Repair(ctx, r.providerRequest())
	if err != nil || !repaired {
		return false, err
	}
	return true, r.supplyProviders(ctx)
}

// writeCLIConfig maps provider addresses to the directories of their executables.
// Its only other source is an empty one, so that Terraform never fetches a provider.
func (r *run) writeCLIConfig(overrides map[string]string) error {
	var config strings.Builder
	config.WriteString(r.cli.Render() + "\ndisable_checkpoint = true\nprovider_installation {\n  dev_overrides {\n")
	for _, address := range slices.Sorted(maps.Keys(overrides)) {
		fmt.Fprintf(&config, "    %s = %s\n", cliconfig.Quote(address), cliconfig.Quote(overrides[address]))
	}
	none := r.path("no-providers")
	fmt.Fprintf(&config, "  }\n  filesystem_mirror {\n    path = %s\n  }\n}\n", cliconfig.Quote(none))
	if err := os.MkdirAll(none, 0o700); err != nil {
		return err
	}
	return os.WriteFile(r.path(cliConfigFile), []byte(config.String()), 0o600)
}

func (e *Engine) forwardInstallEvent(ctx context.Context, event install.Event) {
	if own := e.config.Install.OnEvent; own != nil {
		own(ctx, event)
	}
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok {
		r = &run{Engine: e}
	}
	kind := EventNotice
	if event.Kind == install.Downloading {
		kind = EventDownload
	}
	r.emit(ctx, Event{Kind: kind, Message: event.Message, Done: event.Bytes, Total: event.Total})
}
