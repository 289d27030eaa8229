// Command tfsafe runs Terraform or OpenTofu safely from a shell, a CI job or an
// init container. It is a thin layer over the library; see "tfsafe --help".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/fault"
)

const (
	exitFailed  = 1
	exitUsage   = 2
	exitChanges = 3
)

// exitStatus sets the exit code of a command that has already printed its result.
type exitStatus int //nolint:errname // it is a status, carried as an error

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// app is one invocation.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
	// document is what --json prints, beside the error if there is one.
	document map[string]any
	// temporary lists the files to remove at the end.
	temporary []string
}

func main() {
	tfsafe.Main()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe, as after "| head", must not end an apply.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, document: map[string]any{}}
	os.Exit(a.run(untilInterrupted(context.Background(), signals), os.Args[1:]))
}

func (a *app) run(ctx context.Context, args []string) int {
	defer a.removeTemporary()
	started := false
	root := &cobra.Command{
		Use:   "tfsafe",
		Short: "Run Terraform or OpenTofu without losing state, duplicating resources or leaking secrets",
		Long: "tfsafe runs Terraform or OpenTofu without losing state, duplicating resources or leaking secrets.\n\n" +
			"Exit codes: 0 done, 1 failed, 2 wrong usage, 3 observe found changes.",
		Example:       "  tfsafe deploy ./network --var cidr=10.0.0.0/16\n  tfsafe observe ./network --var cidr=10.0.0.0/16 --json",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			started = err == nil
			return err
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document on standard output")
	root.AddCommand(
		a.deployCommand(), a.observeCommand(), a.destroyCommand(), a.validateCommand(),
		a.showCommand(), a.repairCommands(), a.listCommand(), a.forgetCommand(), a.versionCommand(),
		pointerCommand("plan", "observe"), pointerCommand("apply", "deploy"),
		a.probeCommand(), a.unlockCommand(), a.moveCommand(), a.purgeCommand(),
		a.installCommand(), a.checkCommand(), a.pruneCommand(),
		a.outputsCommand(), a.doctorCommand(),
	)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		a.json = slices.Contains(args, "--json")
		if cmd.Hidden {
			cmd = root
		}
		a.finish(fault.Invalid.Errorf("%w\nSee %q.", err, cmd.CommandPath()+" --help"))
		return exitUsage
	}
	return a.finish(err)
}
