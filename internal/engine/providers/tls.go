package providers

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/plugin/scriptenv"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// connectionVariables decide where or how a plugin listens. A caller who sets one is left to it.
var connectionVariables = []string{scriptenv.SocketDir, "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC"}

// socketDir returns a directory in which sockets need no TLS, since only this user can enter it.
// It is empty if all plugins are to keep TLS. The keys for that are much of a small provider's cost.
func (r Request) socketDir() string {
	isSet := func(name string) bool { return r.Run.Inputs.Env[name] != "" }
	if r.Use == ByHand || slices.ContainsFunc(connectionVariables, isSet) {
		return ""
	}
	// The caller's own directory comes last, as it may be meant to be left empty. In a pod, often only /dev/shm will do.
	return tempdir.ForSockets("/tmp", "/dev/shm", r.Run.Inputs.TempDir())
}

// providerRunsScripts reports whether one may start a program of the module's. That would inherit the
// sockets' directory, in which a Terraform that it starts as another user could not listen.
func (l *Lease) providerRunsScripts() bool {
	return slices.ContainsFunc(l.providers, func(provider install.Provider) bool {
		if path.Base(provider.Source) == "local" { // Most modules have it only for files.
			return l.request.hasBlockOf("local_command")
		}
		return scriptenv.StartsPrograms(provider.Path)
	})
}

func (r Request) hasBlockOf(resourceType string) bool {
	isOfType := func(block *hcl.Block) bool { return block.Labels[0] == resourceType }
	for _, module := range r.Module.Tree {
		for _, file := range module.Files {
			if slices.ContainsFunc(tfconfig.ResourceBlocks(file.Body), isOfType) {
				return true
			}
		}
	}
	return false
}

// socketDirBehindGateway returns where a provider that tfsafe starts is to listen without TLS, or "".
// A large one is not tried, since that would cost more than many runs gain.
func (l *Lease) socketDirBehindGateway(ctx context.Context, provider install.Provider) string {
	if !isSmall(provider) || !l.request.isOwnLauncher() || !l.doesWithoutTLS(ctx, provider) {
		return ""
	}
	return l.socketDir
}

func isSmall(provider install.Provider) bool {
	info, err := os.Stat(provider.Path)
	return err == nil && info.Size() < largeExecutable
}

func (l *Lease) doesWithoutTLS(ctx context.Context, provider install.Provider) bool {
	return l.socketDir != "" && l.request.cache().DoesWithoutTLS(ctx, l.request.source(provider), l.socketDir)
}

// isOwnLauncher reports whether the launcher is this very program. Another may be of a release that needs TLS.
func (r Request) isOwnLauncher() bool {
	executable, _ := launcher.Find(r.config().Launcher) // an empty path fails below
	self, _ := os.Executable()
	theirs, theirErr := os.Stat(executable)
	ours, ourErr := os.Stat(self)
	return theirErr == nil && ourErr == nil && os.SameFile(theirs, ours)
}

// use hands the overrides to all later commands. Terraform has one switch for the TLS of all
// plugins, so it keeps TLS unless each of them can do without, and none passes the switch on.
func (l *Lease) use(ctx context.Context, overrides map[string]string) error {
	r := l.request
	if l.socketDir == "" || r.terraformStartsPrograms() {
		return r.Run.UseProviders(overrides)
	}
	shielded := maps.Clone(overrides)
	for i, provider := range l.providers {
		var fit bool
		switch overrides[provider.Source] {
		case provider.Dir:
			shielded[provider.Source] = r.shimDir(i)
			fit = r.shield(i, provider) && l.doesWithoutTLS(ctx, provider)
		case r.shimDir(i):
			fit = l.doesWithoutTLS(ctx, provider)
		default:
			fit = r.isOwnLauncher()
		}
		if !fit {
			return r.Run.UseProviders(overrides)
		}
	}
	return r.Run.UseProvidersWithoutTLS(shielded, l.socketDir)
}

// terraformStartsPrograms reports whether the module may have Terraform itself start a program, which would
// inherit the switch: a provisioner's command or plugin, or one that OpenTofu's encryption asks for a key.
func (r Request) terraformStartsPrograms() bool {
	hasProvisioner := func(block *hcl.Block) bool { return len(tfconfig.Blocks(block.Body, "provisioner", "type")) > 0 }
	for _, module := range r.Module.Tree {
		for _, file := range module.Files {
			blocks := slices.Concat(tfconfig.Blocks(file.Body, "resource", "type", "name"), tfconfig.Blocks(file.Body, "removed"))
			if slices.ContainsFunc(blocks, hasProvisioner) {
				return true
			}
		}
	}
	return r.Module.Encrypts()
}
