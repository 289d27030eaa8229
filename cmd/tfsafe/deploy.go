package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
)

const sourceHelp = `

SOURCE is a directory, an archive (a file or URL), a git address such as
git::https://example.com/infra.git//db?ref=v1.2.0, or with --module-version a
registry address. It is written to only with --in-place.`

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
	var f runFlags
	flags := cmd.Flags()
	yes := flags.BoolP("yes", "y", false, "apply without asking")
	protect := flags.Bool("protect", false, "refuse a plan that deletes or replaces anything")
	upgrade := flags.Bool("upgrade", false, "take the newest providers and child modules that the constraints allow")
	flags.Bool("accept-unknown", false, "go on although an earlier apply may have created objects that the state lacks")
	flags.Bool("start-over", false, "go on although the state is lost, or the backend no longer holds it")
	flags.Bool("take-over", false, "go on although the state belongs to another ID")
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, d, err := a.open(cmd, &f, args[0])
		if err != nil {
			return err
		}
		d.Upgrade, d.Approve = *upgrade, a.approver(*yes, *protect)
		result, err := change(engine, cmd.Context(), d)
		// The flags accept what was found before planning, never what this run causes.
		for result.Plan == nil {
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
		switch {
		case err != nil:
		case result.Plan.HasChanges():
			a.say("Done.\n")
		case result.Plan.Destroy:
			a.say("Nothing to destroy: the deployment %q has no resources. If it was deployed under another path or ID, pass --id.\n", d.ID)
		default:
			a.say("No changes.\n")
		}
		a.report(result, err, f.showSensitive)
		return err
	}
	return cmd
}

func (a *app) approver(yes, protect bool) tfsafe.Approver {
	return func(ctx context.Context, plan *tfsafe.Plan) error {
		out := a.stdout
		if a.json {
			out = a.stderr
		}
		if !a.json || !yes {
			if err := plan.Describe(ctx); err != nil {
				return err
			}
			printPlan(out, plan)
		}
		if protect {
			if err := tfsafe.RefuseDestructive(ctx, plan); err != nil {
				return fmt.Errorf("%w, and --protect is set", err)
			}
		}
		if yes {
			return nil
		}
		return a.confirm(ctx)
	}
}

func (a *app) confirm(ctx context.Context) error {
	fmt.Fprint(a.stderr, "Apply this plan? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		return ctx.Err()
	case answer := <-answers:
		if answer == "" {
			fmt.Fprintln(a.stderr)
			return errors.New("there was nobody to ask: pass --yes")
		}
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("the answer was not yes")
		}
		return nil
	}
}

func (a *app) observeCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "observe SOURCE",
		Short: "Show drift, pending changes and outputs, and change nothing",
		Long:  "Observe shows what deploy would do. It exits with 3 if there are changes or drift." + sourceHelp,
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, d, err := a.open(cmd, &f, args[0])
			if err != nil {
				return err
			}
			d.Diff = !a.json
			result, err := engine.Observe(cmd.Context(), d)
			if err == nil && !a.json {
				printPlan(a.stdout, result.Plan)
			}
			a.report(result, err, f.showSensitive)
			if err == nil && (result.Plan.HasChanges() || len(result.Plan.Drift) > 0) {
				return exitStatus(exitChanges)
			}
			return err
		},
	}
	f.register(cmd)
	return cmd
}
