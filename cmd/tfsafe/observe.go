package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
)

func (a *app) observeCommand() *cobra.Command {
	var (
		f     runFlags
		shape planFlags
	)
	cmd := &cobra.Command{
		Use:     "observe SOURCE",
		Short:   "Show drift, pending changes and outputs, and change nothing",
		Long:    "Observe shows what deploy would do. It exits with 3 if there are changes, drift or an upgrade." + sourceHelp,
		Example: "  tfsafe observe ./db --changes-only\n  tfsafe observe ./db --diff --json | jq -r .digest",
	}
	diff := cmd.Flags().Bool("diff", false, "give the plan's digest, for deploy --approve, and with --json its values")
	changesOnly := cmd.Flags().Bool("changes-only", false, "exit with 3 only if deploy would change a resource or an output")
	noLock := cmd.Flags().Bool("no-lock", false, "plan without the state's lock")
	maxAge := cmd.Flags().Duration("max-age", 0, "ask only the providers, if a full plan found nothing to do less than this long ago")
	shape.register(cmd, false)
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, d, err := a.open(cmd, &f, args[0])
		if err := cmp.Or(shape.applyTo(&d), err); err != nil {
			return err
		}
		d.Diff = *diff || !a.json
		d.NoLock = *noLock
		d.MaxAge = *maxAge
		result, err := engine.Observe(cmd.Context(), d)
		if result.Plan != nil && !a.json {
			if printPlan(a.stdout, result.Plan); *diff {
				a.say("Digest: %s\n", result.Plan.Digest)
			}
		}
		a.report(result, err, f.showSensitive)
		if err := cmp.Or(err, shape.writeJSON(result.Plan)); err != nil {
			return err
		}
		drifted := len(result.Plan.Drift) > 0 && (!*changesOnly || d.RefreshOnly)
		if drifted && !slices.ContainsFunc(result.Plan.Drift, func(c tfsafe.Change) bool { return c.ActedOn }) {
			a.say("\nSome objects have changed outside Terraform, in ways that need no action. --refresh-only shows them.\n")
		}
		upgrades := (d.Upgrade || len(d.UpgradeProviders) > 0) && len(result.Plan.VersionChanges) > 0 && !*changesOnly
		if result.Plan.HasChanges() || drifted || upgrades {
			return exitStatus(exitChanges)
		}
		return nil
	}
	return cmd
}
