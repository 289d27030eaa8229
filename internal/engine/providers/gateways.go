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

// serveGateways points entries of overrides at gateways where that pays, and reports
// whether it did. Maintenance gets none, since an import by hand may name any type.
func (r Request) serveGateways(ctx context.Context, providers []install.Provider, overrides map[string]string) (served bool, err error) {
	if r.Gateway == Never || r.Purpose == engine.Maintaining {
		return false, nil
	}
	large := slices.DeleteFunc(slices.Clone(providers), func(provider install.Provider) bool {
		info, err := os.Stat(provider.Path)
		replaced := overrides[provider.Source] != provider.Dir
		return err != nil || replaced || r.Gateway == Auto && info.Size() < largeExecutable
	})
	if len(large) == 0 {
		return false, nil
	}
	executable, err := launcher.Find(r.Launcher)
	switch {
	case err != nil:
		return false, err
	case executable == "" && r.Gateway == Always:
		return false, fault.Invalid.Errorf("Config.Gateway is Always, and there is no launcher: %s", LauncherRemedy)
	case executable == "":
		r.Run.Report.Notify(ctx, "running %s at plain speed, as there is no launcher for the provider gateway: %s", large[0].Source, LauncherRemedy)
		return false, nil
	}

	_ = os.RemoveAll(r.Run.Dir.Gateways()) // those of a call that died
	names := gateway.Names(r.Module.Tree, r.State)
	for i, provider := range large {
		dir := filepath.Join(r.Run.Dir.Gateways(), strconv.Itoa(i))
		placed, err := r.placeGateway(ctx, executable, dir, provider, names)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil:
			r.Run.Report.Notify(ctx, "running %s without the provider gateway: %v", provider.Source, err)
		case placed:
			overrides[provider.Source], served = dir, true
		}
	}
	return served, nil
}

func (r Request) placeGateway(ctx context.Context, executable, dir string, provider install.Provider, names map[string]bool) (bool, error) {
	cache := gateway.Cache{r.CacheDir, r.Run.Dir.SchemaCache()}
	schema, err := cache.Schema(ctx, gateway.Source{Path: provider.Path, Hash: provider.Hash, Dir: r.Run.Root(), Env: r.Run.Inputs.Env})
	if err != nil || r.Gateway == Auto && schema.Size() < largeSchema {
		return false, err
	}
	if schema, err = schema.Trim(names); err != nil {
		return false, err
	}
	return true, gateway.Place(executable, dir, provider.Path, schema)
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
