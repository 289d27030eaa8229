package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
)

const sourceHelp = `

SOURCE is a directory, an archive (a file or URL), a git address such as
git::https://example.com/infra.git//db?ref=v1.2.0, or with --module-version a
registry address. A directory is run in place, as by Terraform.`

// acceptanceFlags maps a reason to the flag that accepts it.
var acceptanceFlags = map[string]string{
	"OutcomeUnknown": "accept-unknown", "StateLost": "start-over", "BackendChanged": "start-over", "StateOwned": "take-over",
}

type call func(*tfsafe.Engine, context.Context, tfsafe.Deployment) (tfsafe.Result, error)

func (a *app) deployCommand() *cobra.Command {
	return a.changeCommand((*tfsafe.Engine).Deploy, &cobra.Command{
		Use:     "deploy SOURCE",
		Short:   "Make the infrastructure match a module",
		Long:    "Deploy shows a plan, asks, and applies exactly that plan." + sourceHelp,
		Example: "  tfsafe deploy ./db --var size_gb=20\n  tfsafe deploy ./db --backend-config gitlab.hcl --protect --yes",
	})
}

func (a *app) destroyCommand() *cobra.Command {
	var lastApplied bool
	destroy := func(engine *tfsafe.Engine, ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		if lastApplied {
			d.Source = ""
		}
		return engine.Destroy(ctx, d)
	}
	cmd := a.changeCommand(destroy, &cobra.Command{
		Use:   "destroy SOURCE",
		Short: "Delete everything that a deployment has made",
		Long: "Destroy shows what it would delete, asks, and deletes it. If SOURCE has gone away,\n" +
			"it uses the copy that was last applied." + sourceHelp,
	})
	cmd.Flags().BoolVar(&lastApplied, "last-applied", false, "use that copy although SOURCE is there, as when it has been broken since")
	return cmd
}

func (a *app) changeCommand(change call, cmd *cobra.Command) *cobra.Command {
	var (
		f        runFlags
		shape    planFlags
		approval approvalFlags
	)
	flags := cmd.Flags()
	approval.register(cmd)
	flags.BoolVar(&approval.protect, "protect", false, "refuse a plan that deletes or replaces anything")
	flags.Bool("accept-unknown", false, "go on although an earlier apply may have created objects that the state lacks")
	flags.Bool("start-over", false, "go on although the state is lost, or new settings lead away from it or from its objects")
	flags.Bool("take-over", false, "go on although the state belongs to another ID")
	var maxAge time.Duration
	if cmd.Name() == "deploy" {
		flags.DurationVar(&maxAge, "max-age", 0, "make no plan if one found nothing to do less than this long ago, and no input has changed")
	}
	shape.register(cmd, cmd.Name() == "destroy")
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, d, err := a.open(cmd, &f, args[0])
		if err := cmp.Or(shape.applyTo(&d), err); err != nil {
			return err
		}
		var writeErr error
		d.MaxAge = maxAge
		d.Approve = func(ctx context.Context, plan *tfsafe.Plan) error {
			if writeErr = shape.writeJSON(plan); writeErr != nil {
				return writeErr
			}
			return a.approver(approval)(ctx, plan)
		}
		result, err := change(engine, cmd.Context(), d)
		// The flags accept what was found before planning, never what this run causes.
		for result.Plan == nil || onlyImports(result.Plan) {
			incident, ok := errors.AsType[*tfsafe.IncidentError](err)
			if !ok || slices.Contains(d.Accept, incident.Token) {
				break
			}
			if accepted, _ := flags.GetBool(acceptanceFlags[incident.Reason]); !accepted {
				break
			}
			d.Accept, d.Receipt = append(d.Accept, incident.Token), result.Receipt
			result, err = change(engine, cmd.Context(), d)
		}
		switch err = cmp.Or(writeErr, err, shape.writeJSON(result.Plan)); {
		case err != nil:
		case result.Plan.HasChanges() || d.RefreshOnly && len(result.Plan.Drift) > 0:
			a.say("Done.\n")
		case result.Plan.Destroy && !result.Exists:
			a.say("Nothing to destroy: the deployment %q has no resources. If it was deployed under another path or ID, pass --id.\n", d.ID)
		case len(result.Plan.VersionChanges) > 0:
			a.say("No changes, but to the versions.\n")
		case result.Check == tfsafe.CheckRepeated:
			a.say("No changes as of %s, which is within --max-age.\n", result.CheckedAt.Format(time.RFC3339))
		default:
			a.say("No changes.\n")
		}
		a.report(result, err, f.showSensitive)
		return err
	}
	return cmd
}

func onlyImports(plan *tfsafe.Plan) bool {
	return len(plan.Changes) > 0 && !slices.ContainsFunc(plan.Changes, func(c tfsafe.Change) bool { return !c.Imported || c.Action == exec.Replace })
}
