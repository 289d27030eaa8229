package providers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Below these sizes the gateway's own process costs more than it saves. The
// executable's size is known without starting it.
const (
	largeExecutable = 40 << 20
	largeSchema     = 256 << 10
)

// serveGateways points entries of the overrides at gateways where that pays. Commands
// by hand get none, since they may name any type.
func (l *Lease) serveGateways(ctx context.Context) error {
	r := l.request
	l.trimmed = map[string]gateway.Schema{}
	l.inexact = false
	if l.gateway == inputs.Never || r.Use == ByHand {
		return nil
	}
	large := slices.DeleteFunc(slices.Clone(l.providers), func(provider install.Provider) bool {
		info, err := os.Stat(provider.Path)
		replaced := l.overrides[provider.Source] != provider.Dir
		return err != nil || replaced || l.servesOnlyLarge() && info.Size() < largeExecutable
	})
	if len(large) == 0 {
		return nil
	}
	executable, err := launcher.Find(r.config().Launcher)
	switch {
	case err != nil:
		return err
	case executable == "" && l.gateway == inputs.Always:
		return fault.Invalid.Errorf("Config.Gateway is Always, and there is no launcher: %s", LauncherRemedy)
	case executable == "":
		r.Run.Report.Notify(ctx, "running %s at plain speed, as there is no launcher for the provider gateway: %s", large[0].Source, LauncherRemedy)
		return nil
	}

	_ = os.RemoveAll(r.Run.Dir.Gateways()) // those of a call that died
	l.openLender(ctx)
	names := gateway.Names(r.Module.Tree, r.State)
	for i, provider := range large {
		err := l.serveGateway(ctx, provider, names, executable, filepath.Join(r.Run.Dir.Gateways(), strconv.Itoa(i)))
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.Run.Report.Notify(ctx, "running %s without the provider gateway: %v", provider.Source, err)
		}
	}
	return nil
}

func (l *Lease) servesOnlyLarge() bool { return l.gateway == inputs.Auto && !l.request.Transcribe }

func (l *Lease) serveGateway(ctx context.Context, provider install.Provider, names map[string]bool, executable, dir string) error {
	schema, err := l.schemaToPlanWith(ctx, provider)
	if err != nil || l.servesOnlyLarge() && schema.Size() < largeSchema {
		return err
	}
	if schema, err = schema.Trim(names); err != nil {
		return err
	}
	settings := gateway.Settings{Provider: provider.Path, Schema: schema, Lender: l.offer(provider, schema)}
	settings.SocketDir = l.socketDirBehindGateway(ctx, provider)
	if l.transcriber != nil {
		settings.Transcriber = &l.transcriber.Endpoint
	}
	if err := gateway.Place(executable, dir, settings); err != nil {
		return err
	}
	l.overrides[provider.Source] = dir
	l.trimmed[provider.Source] = schema
	return nil
}

func (l *Lease) schemaToPlanWith(ctx context.Context, provider install.Provider) (gateway.Schema, error) {
	r := l.request
	if l.retried {
		return r.cache().Schema(ctx, r.source(provider))
	}
	schema, exact, err := r.cache().Nearest(ctx, r.source(provider))
	l.inexact = l.inexact || !exact
	return schema, err
}

// StoreSchemas fills the cache for later calls, which could otherwise do that themselves.
func (r Request) StoreSchemas(ctx context.Context, providers []install.Provider) {
	for _, provider := range providers {
		if r.config().Gateway == inputs.Never || ctx.Err() != nil {
			return
		}
		if err := r.cache().Install(ctx, r.source(provider)); err != nil {
			r.Run.Report.Notify(ctx, "the schema of %s is not stored, so the first call that needs it takes longer: %v", provider.Source, err)
		}
		if socketDir := r.socketDir(); socketDir != "" && isSmall(provider) {
			r.cache().DoesWithoutTLS(ctx, r.source(provider), socketDir)
		}
	}
}

func (r Request) cache() gateway.Cache {
	return gateway.Cache{filepath.Join(r.config().Dir, "cache"), r.Run.Dir.SchemaCache()}
}

func (r Request) source(provider install.Provider) gateway.Source {
	return gateway.Source{Path: provider.Path, Hash: provider.Hash, Dir: r.Run.Root(), Env: r.Run.Inputs.Env}
}

// gatewayTrouble says why a gateway may have caused a failure, or returns "".
func gatewayTrouble(failure error) string {
	switch {
	case rundir.Means(failure, wording.UnknownType):
		return "Terraform missed a type"
	case rundir.Means(failure, wording.ProviderNotStarted), rundir.Means(failure, wording.ProviderLost), rundir.Means(failure, wording.NoProviderSchema):
		return "a provider did not respond"
	default:
		return ""
	}
}
