package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
)

// stateCommand completes a command that works on a deployment's state.
func (a *app) stateCommand(cmd *cobra.Command, f *runFlags, job func(context.Context, *tfsafe.Engine, tfsafe.Deployment) error) *cobra.Command {
	cmd.Long += sourceHelp
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		engine, d, err := a.open(cmd, f, args[0])
		if err != nil {
			return err
		}
		return job(cmd.Context(), engine, d)
	}
	return cmd
}

func (a *app) probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "probe SOURCE",
		Short:   "Say whether the backend has workspaces and locking",
		Long:    "Probe reads the state, and says what the backend can do and how that is known.",
		Example: "  tfsafe probe ./db --backend-config gitlab.hcl\n  tfsafe probe ./db --check-locks --json",
	}
	checkLocks := cmd.Flags().Bool("check-locks", false, "hold the state's lock for a moment, to see whether it excludes a second run")
	return a.stateCommand(cmd, &runFlags{}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		probe := engine.Probe
		if *checkLocks {
			probe = engine.ProbeLocking
		}
		found, err := probe(ctx, d)
		if err == nil {
			w, l := found.Workspaces, found.Locking
			a.document["workspaces"], a.document["workspaces_seen"], a.document["workspaces_why"] = w.Support, w.Seen, w.Why
			a.document["locking"], a.document["locking_seen"], a.document["locking_why"] = l.Support, l.Seen, l.Why
			a.sayCapability("workspaces", w)
			a.sayCapability("locking", l)
		}
		return err
	})
}

func (a *app) sayCapability(name string, c backend.Capability) {
	how := "inferred"
	if c.Seen {
		how = "seen"
	}
	a.say("%-11s %s (%s: %s)\n", name+":", c.Support, how, c.Why)
}

func (a *app) unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock SOURCE",
		Short: "Free a state lock that a dead run has left",
		Long: "Unlock frees the state's lock if it has the ID given. Make sure first that its run is dead.\n" +
			"Without --lock-id it frees nothing, and fails with the holder's name and ID if there is one.",
		Example: "  tfsafe unlock ./db\n  tfsafe unlock ./db --lock-id 6f1b2c3d-0a4e-4b7f-9c21-5d8e7f6a9b10",
	}
	id := cmd.Flags().String("lock-id", "", "the lock's `ID`, from the StateLocked error")
	return a.stateCommand(cmd, &runFlags{}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		err := engine.Unlock(ctx, d, *id)
		if err == nil {
			a.document["locked"] = false
			a.say("The state is not locked.\n")
		}
		return err
	})
}

func (a *app) moveCommand() *cobra.Command {
	var (
		f  runFlags
		to backendFlags
	)
	cmd := &cobra.Command{
		Use:   "move SOURCE",
		Short: "Move the state to another backend or workspace",
		Long: "Move takes the state from where the usual flags say it is, to where the --to flags say.\n" +
			"It overwrites no other state, and leaves a note in the old place that stops later runs there.\n" +
			"If it fails, run it again. The default ID includes the workspace: to change that, give --id.",
		Example: "  tfsafe move ./db --to-backend http --to-backend-config gitlab.hcl\n" +
			"  tfsafe move ./db --backend local    # to the block that the module has gained",
	}
	to.register(cmd, "to-", "new ")
	workspace := cmd.Flags().String("to-workspace", "", "the new workspace's `name` (default: the same)")
	a.stateCommand(cmd, &f, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		destination, err := to.config()
		if err != nil {
			return err
		}
		result, err := engine.Move(ctx, d, tfsafe.Destination{Backend: destination, Workspace: cmp.Or(*workspace, d.Workspace)})
		if err == nil {
			a.say("The state is in its new place. Name that from now on.\n")
		}
		a.report(result, err, f.showSensitive)
		return err
	})
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if f.id == "" && *workspace != "" && *workspace != cmp.Or(f.workspace, "default") {
			return errors.New(`the default ID changes with the workspace, so give --id, now and from now on: it is the owner in the state's data source "tfsafe_mark"`)
		}
		return nil
	})
	return cmd
}

func (a *app) purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge SOURCE",
		Short: "Remove a destroyed deployment's empty state and files",
		Long: "Purge removes the empty state, where the backend allows that, and the deployment's files\n" +
			"under --dir. It refuses a state that is not empty.",
		Example: "  tfsafe destroy ./db --yes && tfsafe purge ./db",
	}
	return a.stateCommand(cmd, &runFlags{}, func(ctx context.Context, engine *tfsafe.Engine, d tfsafe.Deployment) error {
		err := engine.Purge(ctx, d)
		if err == nil {
			a.document["exists"] = false
			a.say("Done.\n")
		}
		return err
	})
}
