package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
)

type packageJSON struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
}

func (a *app) installCommand() *cobra.Command {
	return a.storeCommand((*tfsafe.Engine).Install, &cobra.Command{
		Use:   "install [SOURCE]",
		Short: "Install a verified binary, and a module's providers",
		Long: "Install prints the path of the pinned binary, which it first installs or repairs if need be.\n" +
			"With SOURCE it also stores the providers that the module needs, and their schemas." + sourceHelp,
		Example: "  tfsafe install --version 1.14.9 --dir /data\n  tfsafe install ./db --product opentofu --version 1.11.5",
	})
}

func (a *app) checkCommand() *cobra.Command {
	return a.storeCommand((*tfsafe.Engine).Check, &cobra.Command{
		Use:   "check [SOURCE]",
		Short: "Tell whether install has anything left to do, and write nothing",
		Long:  "Check fails unless the pinned binary, and the providers of SOURCE, are there and whole." + sourceHelp,
	})
}

func (a *app) storeCommand(store func(*tfsafe.Engine, context.Context, tfsafe.Deployment) (tfsafe.Installed, error), cmd *cobra.Command) *cobra.Command {
	var f engineFlags
	f.register(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d := tfsafe.Deployment{Version: f.moduleVersion}
		if len(args) > 0 {
			d.Source = args[0]
		}
		engine, err := a.newEngine(cmd.Context(), f, d.Source)
		if err != nil {
			return err
		}
		installed, err := store(engine, cmd.Context(), d)
		if err != nil {
			return err
		}
		providers := []packageJSON{}
		for _, p := range installed.Providers {
			providers = append(providers, packageJSON{p.Source, p.Version, p.Path})
		}
		binary := installed.Binary
		a.document = map[string]any{"path": binary.Path, "version": binary.Version, "sha256": binary.SHA256, "providers": providers}
		a.say("%s\n", binary.Path)
		return nil
	}
	return cmd
}

func (a *app) pruneCommand() *cobra.Command {
	var dir string
	var options install.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove binaries and providers that have not been used for a while",
		Long:  "Prune is safe beside running deployments, and never touches a state.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := dataDir(dir)
			if err != nil {
				return err
			}
			pruned, err := install.Prune(cmd.Context(), dir, options)
			list := []packageJSON{}
			for _, p := range pruned {
				list = append(list, packageJSON{p.Name, p.Version, p.Dir})
				a.say("%s %s (%d MiB)\n", p.Name, p.Version, p.Bytes>>20)
			}
			a.document["pruned"] = list
			return err
		},
	}
	cmd.Flags().DurationVar(&options.UnusedFor, "unused-for", 30*24*time.Hour, "spare what was used more recently")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only list what would be removed")
	registerDir(cmd, &dir)
	return cmd
}
