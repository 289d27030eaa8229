package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
)

// choiceFlag is a flag with a fixed set of values. Any other is a usage error.
type choiceFlag struct {
	value   *string
	choices []string
}

func (c choiceFlag) String() string { return *c.value }
func (c choiceFlag) Type() string   { return "name" }
func (c choiceFlag) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return errors.New("it must be one of " + strings.Join(c.choices, ", "))
	}
	*c.value = value
	return nil
}

// scriptFlags say how a module's scripts start.
type scriptFlags struct {
	mode       string
	posixShell bool
}

func (f *scriptFlags) register(cmd *cobra.Command) {
	f.mode = "auto"
	cmd.Flags().Var(choiceFlag{&f.mode, []string{"auto", "always", "never"}}, "scripts", "when tfsafe starts the module's scripts itself: auto, always or never")
	cmd.Flags().BoolVar(&f.posixShell, "posix-shell", false, "on Windows, give local-exec commands to a POSIX shell, not to cmd.exe")
}

func (f *scriptFlags) scriptMode() tfsafe.Mode {
	if f.mode == "auto" {
		return tfsafe.Auto
	}
	return tfsafe.Mode(f.mode)
}

func (a *app) doctorCommand() *cobra.Command {
	var (
		f       runFlags
		options tfsafe.DoctorOptions
	)
	cmd := &cobra.Command{
		Use:   "doctor SOURCE",
		Short: "Check the binary, providers, backend and scripts, and change nothing",
		Long: "Doctor checks the binary, the providers, the backend, and how each external program and\n" +
			"local-exec command in the module and its children would start. It runs none of them.\n" +
			`It exits with 1 if it finds a fault, also one that tfsafe gets round ("handled").` + sourceHelp,
		Example: "  tfsafe doctor ./network\n  tfsafe doctor ./network --os windows --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, d, err := a.open(cmd, &f, args[0])
			if err != nil {
				return err
			}
			findings, err := engine.Doctor(cmd.Context(), d, options)
			if err != nil {
				return err
			}
			return a.reportFindings(findings)
		},
	}
	cmd.Flags().Var(choiceFlag{&options.OS, []string{"linux", "darwin", "windows"}}, "os", "say how scripts would start on linux, darwin or windows (default: here)")
	f.register(cmd)
	return cmd
}

func (a *app) reportFindings(findings []tfsafe.Finding) error {
	a.document["findings"] = findings
	counts := map[tfsafe.Health]int{}
	for _, f := range findings {
		counts[f.Health]++
		place := ""
		if f.File != "" {
			place = fmt.Sprintf(" (%s:%d)", f.File, f.Line)
		}
		a.say("%-8s %s %s%s\n", f.Health, f.Subject, f.Name, place)
		a.sayIndented("", f.Detail)
		a.sayIndented("problem: ", f.Problems...)
		a.sayIndented("remedy: ", f.Remedies...)
	}
	a.say("\nFaults: %d in the way, %d that tfsafe gets round. Unknown: %d.\n",
		counts[tfsafe.HealthFault], counts[tfsafe.HealthHandled], counts[tfsafe.HealthUnknown])
	if counts[tfsafe.HealthFault]+counts[tfsafe.HealthHandled] > 0 {
		return exitStatus(exitFailed)
	}
	return nil
}

func (a *app) sayIndented(label string, texts ...string) {
	const indent = "         "
	for _, text := range texts {
		if text != "" {
			a.say("%s%s%s\n", indent, label, strings.ReplaceAll(text, "\n", "\n"+indent))
		}
	}
}
