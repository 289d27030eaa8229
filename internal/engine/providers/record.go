package providers

import (
	"context"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

// WhyNotRecording says what keeps gateways from recording an apply, or returns "".
func (l *Lease) WhyNotRecording() (string, error) {
	if l.request.Gateway == Never {
		return "the provider gateway is off", nil
	}
	if executable, err := launcher.Find(l.request.Launcher); executable == "" {
		return "there is no launcher (" + LauncherRemedy + ")", err
	}
	return "", nil
}

// Record puts every provider behind a gateway that reports to the listener, which the caller
// must close. It returns the addresses of those for which that has worked.
func (l *Lease) Record(ctx context.Context) (_ *gateway.Listener, recorded map[string]bool, err error) {
	r := l.request
	executable, err := launcher.Find(r.Launcher)
	if err != nil {
		return nil, nil, err
	}
	listener, err := gateway.Listen(r.TempDir, journal.Files(r.Run.Dir.Path()).Log(), r.Run.Grace)
	if err != nil {
		return nil, nil, err
	}
	overrides, recorded := maps.Clone(l.overrides), map[string]bool{}
	for i, provider := range l.providers {
		if overrides[provider.Source] == r.Run.Dir.ExternalProvider() {
			continue // which is tfsafe's own, and creates nothing
		}
		// An apply cannot be tried again without the gateway, so only a schema that has served the plan is trimmed.
		var err error
		settings := gateway.Settings{Provider: provider.Path, Line: &listener.Line}
		if trimmed, served := l.trimmed[provider.Source]; served {
			settings.Schema, settings.Lender = trimmed, l.offer(provider, trimmed)
		} else {
			settings.Schema, err = r.cache().Schema(ctx, r.source(provider))
		}
		dir := filepath.Join(r.Run.Dir.Gateways(), "recording-"+strconv.Itoa(i))
		if err == nil {
			err = gateway.Place(executable, dir, settings)
		}
		if err != nil {
			r.Run.Report.Notify(ctx, "the creates of %s are not recorded, so a kill can leave their outcome unknown: %v", provider.Source, err)
			continue
		}
		overrides[provider.Source], recorded[provider.Source] = dir, true
	}
	if err := r.Run.UseProviders(overrides); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, recorded, nil
}
