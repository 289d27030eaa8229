package providers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/engine"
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

// serveGateways points entries of overrides at gateways where that pays, and returns their
// schemas by provider. Maintenance gets none, since an import by hand may name any type.
func (r Request) serveGateways(ctx context.Context, providers []install.Provider, overrides map[string]string) (map[string]gateway.Schema, error) {
	if r.Gateway == Never || r.Purpose == engine.Maintaining {
		return nil, nil
	}
	large := slices.DeleteFunc(slices.Clone(providers), func(provider install.Provider) bool {
		info, err := os.Stat(provider.Path)
		replaced := overrides[provider.Source] != provider.Dir
		return err != nil || replaced || r.Gateway == Auto && info.Size() < largeExecutable
	})
	if len(large) == 0 {
		return nil, nil
	}
	executable, err := launcher.Find(r.Launcher)
	switch {
	case err != nil:
		return nil, err
	case executable == "" && r.Gateway == Always:
		return nil, fault.Invalid.Errorf("Config.Gateway is Always, and there is no launcher: %s", LauncherRemedy)
	case executable == "":
		r.Run.Report.Notify(ctx, "running %s at plain speed, as there is no launcher for the provider gateway: %s", large[0].Source, LauncherRemedy)
		return nil, nil
	}

	_ = os.RemoveAll(r.Run.Dir.Gateways()) // those of a call that died
	names, served := gateway.Names(r.Module.Tree, r.State), map[string]gateway.Schema{}
	for i, provider := range large {
		schema, err := r.schemaOf(ctx, provider)
		if err == nil && r.Gateway == Auto && schema.Size() < largeSchema {
			continue
		}
		dir := filepath.Join(r.Run.Dir.Gateways(), strconv.Itoa(i))
		if err == nil {
			schema, err = schema.Trim(names)
		}
		if err == nil {
			err = gateway.Place(executable, dir, provider.Path, schema, nil)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			r.Run.Report.Notify(ctx, "running %s without the provider gateway: %v", provider.Source, err)
		default:
			overrides[provider.Source], served[provider.Source] = dir, schema
		}
	}
	return served, nil
}

func (r Request) schemaOf(ctx context.Context, provider install.Provider) (gateway.Schema, error) {
	cache := gateway.Cache{r.CacheDir, r.Run.Dir.SchemaCache()}
	return cache.Schema(ctx, gateway.Source{Path: provider.Path, Hash: provider.Hash, Dir: r.Run.Root(), Env: r.Run.Inputs.Env})
}

// gatewayTrouble says why a gateway may have caused a failure, or returns "".
func gatewayTrouble(failure error) string {
	switch {
	case engine.Means(failure, wording.UnknownType):
		return "Terraform missed a type"
	case engine.Means(failure, wording.ProviderNotStarted), engine.Means(failure, wording.ProviderLost), engine.Means(failure, wording.NoProviderSchema):
		return "a provider did not respond"
	default:
		return ""
	}
}
