package main

import (
	"github.com/spf13/cobra"
)

func (a *app) validateCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "validate SOURCE",
		Short: "Check a module, with no backend, login or variables",
		Long: "Validate checks the module and its children against their providers, and touches no state.\n" +
			"It takes the flags of deploy that name a deployment and its backend, and ignores them." + sourceHelp,
		Example: "  tfsafe validate ./db",
	}
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// These spare the checks of which deployment and which state are meant.
		f.id = "validate"
		f.workspace = "default"
		f.backend = backendFlags{}
		engine, d, err := a.open(cmd, &f, args[0])
		if err != nil {
			return err
		}
		warnings, err := engine.Validate(cmd.Context(), d)
		a.reportWarnings(warnings)
		if err == nil {
			a.document["valid"] = true
			a.say("The module is valid.\n")
		}
		return err
	}
	return cmd
}
