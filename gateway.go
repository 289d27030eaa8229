package tfsafe

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Below these sizes the gateway's own process costs more than it saves. The
// executable's is known without starting it.
const (
	largeExecutable = 40 << 20
	largeSchema     = 256 << 10
)

const gatewaysDir = "gateways"

// serveGateways points entries of overrides at gateways, where that pays.
// Maintenance gets none, since an import by hand may name any type.
func (r *run) serveGateways(ctx context.Context, overrides map[string]string) error {
	r.throughGateway = false
	if r.config.Gateway == Never || r.gatewayDoubted || r.goal == maintaining {
		return nil
	}
	large := slices.DeleteFunc(slices.Clone(r.providers), func(provider install.Provider) bool {
		info, err := os.Stat(provider.Path)
		replaced := overrides[provider.Source] != provider.Dir
		return err != nil || replaced || r.config.Gateway == Auto && info.Size() < largeExecutable
	})
	if len(large) == 0 {
		return nil
	}
	executable, err := launcher.Find(r.config.Launcher)
	switch {
	case err != nil:
		return err
	case executable == "" && r.config.Gateway == Always:
		return fault.Invalid.Errorf("Config.Gateway is Always, and there is no launcher: %s", launcherRemedy)
	case executable == "":
		r.notify(ctx, "running %s at plain speed, as there is no launcher for the provider gateway: %s", large[0].Source, launcherRemedy)
		return nil
	}

	r.removeGateways() // those of a host that died
	r.atEnd(r.removeGateways)
	names := gateway.Names(r.modules, r.state)
	for i, provider := range large {
		dir := filepath.Join(r.path(gatewaysDir), strconv.Itoa(i))
		placed, err := r.placeGateway(ctx, executable, dir, provider, names)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			r.notify(ctx, "running %s without the provider gateway: %v", provider.Source, err)
		case placed:
			overrides[provider.Source], r.throughGateway = dir, true
		}
	}
	return nil
}

func (r *run) placeGateway(ctx context.Context, executable, dir string, provider install.Provider, names map[string]bool) (bool, error) {
	env := maps.Clone(r.env)
	maps.Copy(env, r.location.Env)
	// Only the directory of the runs is sure to be writable.
	cache := gateway.Cache{filepath.Join(r.config.Dir, "cache"), filepath.Join(filepath.Dir(r.dir), ".cache")}
	schema, err := cache.Schema(ctx, gateway.Source{Path: provider.Path, Hash: provider.Hash, Dir: r.copy.Root(), Env: env})
	if err != nil || r.config.Gateway == Auto && schema.Size() < largeSchema {
		return false, err
	}
	if schema, err = schema.Trim(names); err != nil {
		return false, err
	}
	return true, gateway.Place(executable, dir, provider.Path, schema)
}

func (r *run) removeGateways() { _ = os.RemoveAll(r.path(gatewaysDir)) }

// doubtsGateway reports whether a plan may have failed because of a gateway. If
// so, the run does without from now on: a plan, its diff and its apply always
// get the same providers.
func (r *run) doubtsGateway(ctx context.Context, err error) bool {
	var why string
	switch {
	case !r.throughGateway || ctx.Err() != nil:
		return false
	case means(err, wording.UnknownType):
		why = "Terraform missed a type"
	case means(err, wording.ProviderNotStarted), means(err, wording.ProviderLost), means(err, wording.NoProviderSchema):
		why = "a provider did not respond"
	default:
		return false
	}
	r.notify(ctx, "planning again without the provider gateway, since %s", why)
	r.gatewayDoubted = true
	return true
}
