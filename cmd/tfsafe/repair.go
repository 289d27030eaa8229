package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
)

func (a *app) repairCommands() *cobra.Command {
	group := &cobra.Command{Use: "state", Short: "Repair a state: drop, rename or untaint resources, or give them another provider", Args: cobra.NoArgs}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(
		a.repairCommand(&cobra.Command{
			Use: "rm SOURCE ADDRESS...", Short: "Drop resources from the state, and leave their objects", Args: cobra.MinimumNArgs(2),
			Example: `  tfsafe state rm ./db 'aws_db_instance.replica["eu"]'`,
		}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment, addresses []string) (tfsafe.Result, error) {
			return engine.RemoveFromState(ctx, d, addresses...)
		}),
		a.repairCommand(&cobra.Command{
			Use: "mv SOURCE FROM TO", Short: "Give a resource or module another address in the state", Args: cobra.ExactArgs(3),
			Example: "  tfsafe state mv ./db aws_db_instance.main module.db.aws_db_instance.this",
		}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment, addresses []string) (tfsafe.Result, error) {
			return engine.MoveInState(ctx, d, addresses[0], addresses[1])
		}),
		a.repairCommand(&cobra.Command{
			Use: "untaint SOURCE ADDRESS...", Short: "Keep tainted objects from being replaced", Args: cobra.MinimumNArgs(2),
			Example: "  tfsafe state untaint ./db aws_db_instance.main",
		}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment, addresses []string) (tfsafe.Result, error) {
			return engine.Untaint(ctx, d, addresses...)
		}),
		a.repairCommand(&cobra.Command{
			Use: "replace-provider SOURCE FROM TO", Short: "Give the resources of one provider to another in the state", Args: cobra.ExactArgs(3),
			Example: "  tfsafe state replace-provider ./db hashicorp/aws registry.example.com/acme/aws",
		}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment, providers []string) (tfsafe.Result, error) {
			return engine.ReplaceProvider(ctx, d, providers[0], providers[1])
		}),
	)
	return group
}

func (a *app) repairCommand(cmd *cobra.Command, repair func(context.Context, *tfsafe.Engine, tfsafe.Deployment, []string) (tfsafe.Result, error)) *cobra.Command {
	var (
		f        runFlags
		approval approvalFlags
	)
	cmd.Long = cmd.Short + ". It shows what it would do, and asks."
	approval.register(cmd)
	return a.stateCommand(cmd, &f, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		d.Approve = a.approver(approval)
		result, err := repair(ctx, engine, d, cmd.Flags().Args()[1:])
		if err == nil {
			a.say("Done.\n")
		}
		a.report(result, err, f.showSensitive)
		return err
	})
}
