package providers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"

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
// changing its entry in overrides. It returns the scripts that need them and do not get them.
func (r Request) serveScripts(ctx context.Context, overrides map[string]string) (unserved []scan.Site, err error) {
	if err := r.removeLocalExec(); err != nil || r.config().Scripts == inputs.Never {
		return nil, err
	}
	sites := slices.DeleteFunc(r.ScanScripts(runtime.GOOS), func(site scan.Site) bool {
		return r.config().Scripts == inputs.Auto && !site.NeedsHelp()
	})
	if len(sites) == 0 {
		return nil, nil
	}
	executable, err := launcher.Find(r.config().Launcher)
	if err != nil {
		return nil, err
	} else if executable == "" {
		return sites, r.doWithoutLauncher(ctx, sites)
	}

	for _, kind := range []scan.Kind{scan.External, scan.LocalExec} {
		served := slices.DeleteFunc(slices.Clone(sites), func(site scan.Site) bool { return site.Kind != kind })
		if len(served) == 0 {
			continue
		}
		if kind == scan.LocalExec {
			err = r.placeLocalExec(executable)
		} else {
			err = script.PlaceExternal(executable, r.Run.Dir.ExternalProvider(), r.scriptSettings())
			for _, site := range served {
				overrides[site.Provider] = r.Run.Dir.ExternalProvider()
			}
		}
		if err != nil {
			return nil, err
		}
		r.Run.Report.Notify(ctx, "serving %s in place of the stock plugin: %s", kind, whyServed(served))
	}
	return nil, nil
}

// serveProvisioners has the launcher run an apply's provisioners if one of them may start a Terraform.
// The built-in one would lead that to tfsafe's providers. Plans do without, since the plugin is slow to start.
func (r Request) serveProvisioners(ctx context.Context, changes []exec.Change) error {
	if r.config().Scripts == inputs.Never {
		return nil
	}
	mayStartTerraform := func(site scan.Site) bool {
		return site.Kind == scan.LocalExec && !site.Simple && slices.ContainsFunc(changes, func(change exec.Change) bool {
			return change.Action != exec.Update && site.IsFor(change.Address)
		})
	}
	if len(changes) == 0 || !slices.ContainsFunc(r.ScanScripts(runtime.GOOS), mayStartTerraform) {
		return nil
	}
	executable, err := launcher.Find(r.config().Launcher)
	if err != nil {
		return err
	}
	if executable == "" {
		r.Run.Report.Notify(ctx, "a Terraform that a provisioner starts would get tfsafe's providers, as there is no launcher: %s", LauncherRemedy)
		return nil
	}
	return r.placeLocalExec(executable)
}

func (r Request) scriptSettings() script.Settings {
	return script.Settings{Interpreters: r.config().Interpreters, POSIXShell: r.Run.Inputs.Given.POSIXShell}
}

func (r Request) placeLocalExec(executable string) (err error) {
	for _, dataDir := range r.Run.PluginDataDirs() {
		err = errors.Join(err, script.PlaceLocalExec(executable, dataDir, r.scriptSettings()))
	}
	return err
}

func (r Request) removeLocalExec() (err error) {
	for _, dataDir := range r.Run.PluginDataDirs() {
		err = errors.Join(err, script.RemoveLocalExec(dataDir))
	}
	return err
}

// ScanScripts lists the scripts of the module tree, and how each would start on that system.
func (r Request) ScanScripts(goos string) []scan.Site {
	env := make([]string, 0, len(r.Run.Inputs.Env))
	for name, value := range r.Run.Inputs.Env {
		env = append(env, name+"="+value)
	}
	return scan.Scan(scan.Request{
		Modules: r.Module.Tree, Root: r.Run.Root(), Variable: r.scanVariable,
		OS: goos, Env: env, Interpreters: r.config().Interpreters, POSIXShell: r.Run.Inputs.Given.POSIXShell,
	})
}

// scanVariable calls a variable unknown if it may be set in a way that only
// Terraform reads.
func (r Request) scanVariable(name string) (value cty.Value, set bool) {
	given, set := r.Run.Inputs.Vars[name]
	if !set {
		entries, _ := os.ReadDir(r.Run.Root())
		inFile := slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return tfconfig.IsAutoVars(entry.Name()) })
		return cty.DynamicVal, inFile || r.Run.Inputs.HasVariable(name)
	}
	var decoded ctyjson.SimpleJSONValue
	if data, err := json.Marshal(given); err != nil || decoded.UnmarshalJSON(data) != nil {
		return cty.DynamicVal, true
	}
	return decoded.Value, true
}

// doWithoutLauncher refuses a run that is sure to fail, before it creates
// something that a failed provisioner would taint. A run whose scripts may
// work under the stock plugins goes ahead.
func (r Request) doWithoutLauncher(ctx context.Context, sites []scan.Site) error {
	if r.config().Scripts == inputs.Always {
		return fault.Invalid.Errorf("Config.Scripts is Always, and there is no launcher: %s", LauncherRemedy)
	}
	for _, site := range sites {
		if r.Use.runs(site) && site.StockFails() {
			return noLauncher(site)
		}
	}
	r.Run.Report.Notify(ctx, "leaving scripts to the stock plugins, as there is no launcher: %s", whyServed(sites))
	return nil
}

func (u Use) runs(site scan.Site) bool {
	switch u {
	case ToPlan:
		return site.Kind == scan.External
	case ToDestroy:
		return site.Kind == scan.External || site.OnDestroy
	default:
		return u == ToDeploy
	}
}

func noLauncher(site scan.Site) error {
	remedy := LauncherRemedy
	if site.Err != nil {
		remedy = site.Choice.Faults[len(site.Choice.Faults)-1].Remedy
	}
	return fault.NoInterpreter.Errorf("Terraform cannot start %s: %s", site.Trouble(), remedy)
}

// BlameScripts gives its own reason to a failure that was a script's not starting.
func (l *Lease) BlameScripts(err error) error {
	failed, ok := errors.AsType[*exec.Error](err)
	if !ok || fault.Of(err) != fault.Failed {
		return err
	}
	for _, d := range failed.Diagnostics {
		if strings.Contains(d.Detail, script.CannotRun) {
			return fault.NoInterpreter.Wrap(err)
		}
		for _, site := range l.unserved {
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
