package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

func (a *app) showCommand() *cobra.Command {
	var f runFlags
	return a.stateCommand(&cobra.Command{
		Use:   "show SOURCE",
		Short: "Show the resources and outputs in the state",
		Long:  "Show makes no plan, and installs and starts no provider. It also reads a state that another ID owns.",
	}, &f, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		result, err := engine.Show(ctx, d)
		for _, resource := range result.Resources {
			a.say("%s%s\n", text.Line(resource.Address), map[bool]string{true: " (tainted)"}[resource.Tainted])
		}
		if err == nil && !result.Exists {
			a.say("The state is empty.\n")
		}
		a.report(result, err, f.showSensitive)
		return err
	})
}

// filesEngine is for calls that run no binary, whose version therefore does not matter.
func (a *app) filesEngine(dir string) (*tfsafe.Engine, error) {
	dir, err := dataDir(dir)
	if err != nil {
		return nil, err
	}
	return tfsafe.New(tfsafe.Config{Dir: dir, Install: install.Config{Version: "1.5.7", Offline: true}, OnEvent: a.progress})
}

func (a *app) listCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{Use: "list", Short: "List the deployments that have files on this machine", Args: cobra.NoArgs}
	registerDir(cmd, &dir)
	cmd.RunE = func(*cobra.Command, []string) error {
		engine, err := a.filesEngine(dir)
		if err != nil {
			return err
		}
		ids := append([]string{}, engine.List()...)
		for _, id := range ids {
			a.say("%s\n", text.Line(id))
		}
		a.document["deployments"] = ids
		return nil
	}
	return cmd
}

func (a *app) forgetCommand() *cobra.Command {
	var (
		dir string
		d   tfsafe.Deployment
	)
	cmd := &cobra.Command{
		Use: "forget --id ID", Short: "Remove a deployment's files from this machine, and leave its infrastructure", Args: cobra.NoArgs,
		Long: "Forget removes a deployment's files under --dir, and touches neither its backend nor its objects.\n" +
			"It refuses while those files hold the only state.",
	}
	cmd.Flags().StringVar(&d.ID, "id", "", "the deployment's `name`, as list prints it")
	cmd.Flags().StringVar(&d.Receipt, "receipt", "", "the `receipt` that you keep, if an apply is not settled")
	_ = cmd.MarkFlagRequired("id") // it has just been defined
	registerDir(cmd, &dir)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		engine, err := a.filesEngine(dir)
		if err != nil {
			return err
		}
		if !slices.Contains(engine.List(), d.ID) {
			return fault.Invalid.Errorf(`there is no deployment %q here: see "tfsafe list"`, d.ID)
		}
		if err := engine.Forget(cmd.Context(), d); err != nil {
			return err
		}
		a.document["forgotten"] = d.ID
		a.say("Done.\n")
		return nil
	}
	return cmd
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print tfsafe's version", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
		version := "(devel)"
		if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
			version = build.Main.Version
		}
		a.document["version"] = version
		a.say("tfsafe %s, built with %s for %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	}}
}

// pointerCommand answers one of Terraform's commands with the name that it has here.
func pointerCommand(name, instead string) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, Run: func(*cobra.Command, []string) {}, Args: func(*cobra.Command, []string) error {
		return fmt.Errorf(`there is no command %q: use "tfsafe %s SOURCE"`, name, instead)
	}}
}
