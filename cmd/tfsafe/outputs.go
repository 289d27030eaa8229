package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/upgrade"
	"github.com/tfsafe/tfsafe/outputs"
)

func (a *app) outputsCommand() *cobra.Command {
	var format string
	var showSensitive bool
	cmd := &cobra.Command{
		Use:   "outputs FILE|-",
		Short: "Print the outputs in a state, plan, log or ARM response",
		Long: "Outputs reads what terraform output -json, show -json and apply -json print, state files,\n" +
			"ARM deployments and CloudFormation stacks, and with --format pulumi a Pulumi stack's outputs.",
		Example: "  terraform output -json | tfsafe outputs -\n  tfsafe outputs deployment.json --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := a.readDocument(args[0])
			if err != nil {
				return fault.Invalid.Wrap(err)
			}
			set, err := outputs.ParseAs(outputs.Format(format), data)
			if err != nil {
				return err
			}
			set = set.Without(upgrade.OwnerOutput, upgrade.PlaceOutput, upgrade.PublicOutput)
			if set.Len() == 0 && !a.json {
				fmt.Fprintln(a.stderr, "The document holds no outputs.")
			}
			a.reportOutputs(set, showSensitive)
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "the `format`: output, state, show, events, arm, cloudformation, pulumi or stored (default: detect it)")
	cmd.Flags().BoolVar(&showSensitive, "show-sensitive", false, "print the values of sensitive outputs")
	return cmd
}

func (a *app) readDocument(name string) ([]byte, error) {
	if name == "-" {
		return bounded.ReadAll(a.stdin, outputs.MaxSize)
	}
	return bounded.ReadFile(name, outputs.MaxSize)
}
