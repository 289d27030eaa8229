package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fault"
)

// planFlags shape a plan, and say where it goes.
type planFlags struct {
	targets, replace, imports []string
	upgrade                   bool
	upgradeProviders          []string
	parallelism               int
	noRefresh, refreshOnly    bool
	jsonFile                  string
}

// register leaves out those that make no sense for a destroy.
func (f *planFlags) register(cmd *cobra.Command, destroys bool) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.targets, "target", nil, "plan only the resource or module at this `address`, and what goes with it (repeatable)")
	if !destroys {
		flags.StringArrayVar(&f.replace, "replace", nil, "replace the instance at this `address` (repeatable)")
		flags.StringArrayVar(&f.imports, "import", nil, "adopt an object, as `ADDRESS=ID` (repeatable)")
		flags.BoolVar(&f.refreshOnly, "refresh-only", false, "change no object, and only bring the state up to date")
	}
	flags.BoolVar(&f.upgrade, "upgrade", false, "take the newest providers and child modules that the constraints allow")
	flags.StringArrayVar(&f.upgradeProviders, "upgrade-provider", nil, "do so for the provider with this `address` alone (repeatable)")
	flags.BoolVar(&f.noRefresh, "no-refresh", false, "plan from the state, without reading the objects")
	flags.IntVar(&f.parallelism, "parallelism", 0, "how many operations may be under way (default 10)")
	flags.StringVar(&f.jsonFile, "plan-json", "", "write the plan to this `file` in Terraform's JSON format, with secrets hidden, before it is approved")
}

func (f *planFlags) applyTo(d *tfsafe.Deployment) error {
	d.Targets, d.Replace, d.Parallelism, d.NoRefresh, d.RefreshOnly = f.targets, f.replace, f.parallelism, f.noRefresh, f.refreshOnly
	d.Imports, d.PlanJSON = map[string]string{}, f.jsonFile != ""
	d.Upgrade = f.upgrade
	d.UpgradeProviders = f.upgradeProviders
	for _, assignment := range f.imports {
		address, id := splitImport(assignment)
		if other, given := d.Imports[address]; id == "" || given && other != id {
			return fault.Invalid.Errorf("--import takes ADDRESS=ID, once for each address")
		}
		d.Imports[address] = id
	}
	// An earlier plan must not pass for that of a run which fails.
	if info, err := os.Lstat(f.jsonFile); err == nil && info.Mode().IsRegular() {
		return fault.Invalid.Wrap(os.Remove(f.jsonFile))
	}
	return nil
}

// splitImport splits at the first = outside quotes, since both a key and an ID can hold one.
func splitImport(assignment string) (address, id string) {
	quoted := false
	for i := 0; i < len(assignment); i++ {
		switch c := assignment[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '=' && !quoted:
			return assignment[:i], assignment[i+1:]
		}
	}
	return assignment, ""
}

// writeJSON writes a plan once.
func (f *planFlags) writeJSON(plan *tfsafe.Plan) error {
	if f.jsonFile == "" || plan == nil || plan.JSON == nil {
		return nil
	}
	file := f.jsonFile
	f.jsonFile = ""
	if err := os.WriteFile(file, append(plan.JSON, '\n'), 0o600); err != nil {
		return fault.Invalid.Errorf("--plan-json: %w", err)
	}
	return nil
}
