package providers

import (
	"context"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// launcherForGateways returns the executable for gateways in that mode, or else the reason why there is none.
func (r Request) launcherForGateways(mode inputs.Mode) (executable, whyNot string, err error) {
	if mode == inputs.Never {
		return "", "the provider gateway is off", nil
	}
	executable, err = launcher.Find(r.config().Launcher)
	if executable == "" {
		return "", "there is no launcher (" + LauncherRemedy + ")", err
	}
	return executable, "", nil
}

// record puts every provider behind a gateway that reports to the listener, which the caller
// must close. It returns the addresses of those for which that has worked.
func (l *Lease) record(ctx context.Context, executable string) (*gateway.Listener, map[string]bool, error) {
	r := l.request
	listener, err := gateway.Listen(r.Run.Inputs.TempDir(), journal.Files(r.Run.Dir.Path()).Log(), r.Run.Inputs.Config.Grace)
	if err != nil {
		return nil, nil, err
	}
	overrides := maps.Clone(l.overrides)
	recorded := map[string]bool{}
	for i, provider := range l.providers {
		if overrides[provider.Source] == r.Run.Dir.ExternalProvider() {
			continue // which is tfsafe's own, and creates nothing
		}
		// An apply cannot be tried again without the gateway, so only a schema that has served the plan is trimmed.
		var err error
		settings := gateway.Settings{Provider: provider.Path, Line: &listener.Line, Drain: r.config().Drain()}
		settings.SocketDir = l.socketDirBehindGateway(ctx, provider)
		if trimmed, served := l.trimmed[provider.Source]; served {
			settings.Schema = trimmed
			settings.Lender = l.offer(provider, trimmed)
		} else {
			settings.Schema, err = r.cache().Schema(ctx, r.source(provider))
		}
		dir := filepath.Join(r.Run.Dir.Gateways(), "recording-"+strconv.Itoa(i))
		if err == nil {
			err = gateway.Place(executable, dir, settings)
		}
		if err != nil {
			r.Run.Report.Notify(ctx, "the creates of %s are not recorded, so a cancel stops them at once, and a kill can leave their outcome unknown: %v", provider.Source, err)
			continue
		}
		overrides[provider.Source] = dir
		recorded[provider.Source] = true
	}
	if err := l.use(ctx, overrides); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, recorded, nil
}
