package tfsafe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/plugin/script"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// serveScripts puts the plugins in place where they are needed, the provider by
// changing its entry in overrides.
func (r *run) serveScripts(ctx context.Context, overrides map[string]string) error {
	dataDir := filepath.Join(r.copy.Root(), ".terraform")
	if err := script.RemoveLocalExec(dataDir); err != nil || r.config.Scripts == Never {
		return err
	}
	sites := slices.DeleteFunc(r.scanScripts(runtime.GOOS), func(site scan.Site) bool {
		return r.config.Scripts == Auto && !site.NeedsHelp()
	})
	if len(sites) == 0 {
		return nil
	}
	executable, err := launcher.Find(r.config.Launcher)
	if err != nil {
		return err
	} else if executable == "" {
		return r.doWithoutLauncher(ctx, sites)
	}

	settings := script.Settings{Interpreters: r.config.Interpreters, POSIXShell: r.deployment.POSIXShell}
	for _, kind := range []scan.Kind{scan.External, scan.LocalExec} {
		served := slices.DeleteFunc(slices.Clone(sites), func(site scan.Site) bool { return site.Kind != kind })
		if len(served) == 0 {
			continue
		}
		if kind == scan.LocalExec {
			err = script.PlaceLocalExec(executable, dataDir, settings)
		} else {
			err = script.PlaceExternal(executable, r.path("external"), settings)
			for _, site := range served {
				overrides[site.Provider] = r.path("external")
			}
		}
		if err != nil {
			return err
		}
		r.notify(ctx, "serving %s in place of the stock plugin: %s", kind, whyServed(served))
	}
	return nil
}

func (r *run) scanScripts(goos string) []scan.Site {
	env := make([]string, 0, len(r.env))
	for name, value := range r.env {
		env = append(env, name+"="+value)
	}
	return scan.Scan(scan.Request{
		Modules: r.modules, Root: r.copy.Root(), Variable: r.scanVariable,
		OS: goos, Env: env, Interpreters: r.config.Interpreters, POSIXShell: r.deployment.POSIXShell,
	})
}

// scanVariable calls a variable unknown if it may be set in a way that only
// Terraform reads.
func (r *run) scanVariable(name string) (value cty.Value, set bool) {
	given, set := r.vars[name]
	if !set {
		entries, _ := os.ReadDir(r.copy.Root())
		inFile := slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return tfconfig.IsAutoVars(entry.Name()) })
		return cty.DynamicVal, inFile || r.hasVariable(name)
	}
	var decoded ctyjson.SimpleJSONValue
	if data, err := json.Marshal(given); err != nil || decoded.UnmarshalJSON(data) != nil {
		return cty.DynamicVal, true
	}
	return decoded.Value, true
}

// doWithoutLauncher refuses a run that is sure to fail, before it creates
// something that a failed provisioner would taint. Any other may be lucky.
func (r *run) doWithoutLauncher(ctx context.Context, sites []scan.Site) error {
	if r.config.Scripts == Always {
		return fault.Invalid.Errorf("Config.Scripts is Always, and there is no launcher: %s", launcherRemedy)
	}
	for _, site := range sites {
		reached := r.goal != maintaining && (site.Kind == scan.External || r.goal == deploying || r.goal == destroying && site.OnDestroy)
		if reached && site.StockFails() {
			return noLauncher(site)
		}
	}
	r.unservedScripts = sites
	r.notify(ctx, "leaving scripts to the stock plugins, as there is no launcher: %s", whyServed(sites))
	return nil
}

func noLauncher(site scan.Site) error {
	remedy := launcherRemedy
	if site.Err != nil {
		remedy = site.Choice.Faults[len(site.Choice.Faults)-1].Remedy
	}
	return fault.NoInterpreter.Errorf("Terraform cannot start %s: %s", site.Trouble(), remedy)
}

// blameScripts gives its own reason to a failure that was a script's not starting.
func (r *run) blameScripts(err error) error {
	failed, ok := errors.AsType[*exec.Error](err)
	if !ok || fault.Of(err) != fault.Failed {
		return err
	}
	for _, d := range failed.Diagnostics {
		if strings.Contains(d.Detail, script.CannotRun) {
			return fault.NoInterpreter.Wrap(err)
		}
		for _, site := range r.unservedScripts {
			if site.DidNotStart(d.Address, d.Detail) {
				return fmt.Errorf("%w\n%w", noLauncher(site), err)
			}
		}
	}
	return err
}

func whyServed(sites []scan.Site) string {
	needy := slices.DeleteFunc(slices.Clone(sites), func(site scan.Site) bool { return !site.NeedsHelp() })
	switch len(needy) {
	case 0:
		return "the configuration asks for that"
	case 1:
		return needy[0].Trouble()
	}
	// A known fault says more than a suspected one.
	known := max(0, slices.IndexFunc(needy, func(site scan.Site) bool { return len(site.Choice.Faults) > 0 }))
	return fmt.Sprintf("%s; and %d more, which Doctor lists", needy[known].Trouble(), len(needy)-1)
}
