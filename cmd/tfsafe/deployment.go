package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// runFlags describe a deployment.
type runFlags struct {
	engineFlags
	id, workspace, receipt, stash  string
	variables                      []variableFlag
	env, accept                    []string
	backend                        backendFlags
	showSensitive                  bool
	moduleName, logFile, logLevel  string
	allowUnusedVars, allowUnlocked bool
	inPlace, relocate              bool
}

// variableFlag is one --var or --var-file. A later one wins, as in Terraform.
type variableFlag struct{ assignment, file string }

func (f *runFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("var", "set a variable, as `NAME=VALUE` (repeatable)", func(assignment string) error {
		f.variables = append(f.variables, variableFlag{assignment: assignment})
		return nil
	})
	flags.Func("var-file", "read variables from a `file` of HCL or JSON, here or in the module, or from what show --json prints (repeatable)", func(file string) error {
		f.variables = append(f.variables, variableFlag{file: file})
		return nil
	})
	flags.BoolVar(&f.allowUnusedVars, "allow-unused-vars", false, "leave out the variables that the module does not declare")
	flags.StringVar(&f.moduleName, "module-name", "", "call the module as module.`NAME`, and not as the root module")
	flags.StringVar(&f.logFile, "log", "", "add Terraform's output to this `file`, with secrets hidden (- is standard error)")
	flags.StringVar(&f.logLevel, "log-level", "", "also log what Terraform does at this `level`: error, warn, info, debug or trace")
	flags.StringArrayVar(&f.env, "env", nil, "add `NAME=VALUE` to Terraform's environment (repeatable)")
	flags.StringVar(&f.id, "id", "", "the deployment's `name` for life (default: the absolute SOURCE without its ref)")
	f.backend.register(cmd, "", "")
	flags.BoolVar(&f.allowUnlocked, "allow-unlocked", false, "change the state although its backend has no lock")
	flags.StringVar(&f.workspace, "workspace", "", "the workspace's `name` (default: TF_WORKSPACE)")
	flags.StringVar(&f.receipt, "receipt", "", "the `receipt` of the last run, to notice a deleted bucket or a changed address from another --dir")
	flags.StringVar(&f.stash, "stash", "", "a `directory` that outlives this machine, from which another can recover a run that was killed")
	flags.StringArrayVar(&f.accept, "accept", nil, "go past the incident with this `token` (repeatable)")
	flags.BoolVar(&f.inPlace, "in-place", false, "run in SOURCE itself; =false runs in a private copy (default: in place, for a new deployment of a directory)")
	flags.BoolVar(&f.relocate, "relocate", false, "run where a new deployment of SOURCE would, and accept what the new path changes")
	flags.DurationVar(&f.lockTimeout, "lock-timeout", 0, "how long to wait for a locked state")
	flags.DurationVar(&f.grace, "grace", 0, "how long to let changes in flight finish and Terraform save after an interrupt (default: stop them at once, and save within 20s)")
	flags.BoolVar(&f.showSensitive, "show-sensitive", false, "print the values of sensitive outputs")
	f.scripts.register(cmd)
	f.engineFlags.register(cmd)
	// This is checked here, since an error from the flag's parser would quote the value.
	if cmd.Args == nil {
		cmd.Args = needsSource
	}
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		malformed := func(text string) bool { return strings.Index(text, "=") < 1 }
		if slices.ContainsFunc(f.env, malformed) ||
			slices.ContainsFunc(f.variables, func(v variableFlag) bool { return v.file == "" && malformed(v.assignment) }) {
			return errors.New("--var and --env take NAME=VALUE, and --var-file a file")
		}
		return nil
	})
}

func needsSource(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give one SOURCE: a directory, an archive, a git address or a registry address")
	}
	return nil
}

// open returns the engine and the deployment that the flags describe.
func (a *app) open(cmd *cobra.Command, f *runFlags, address string) (*tfsafe.Engine, tfsafe.Deployment, error) {
	f.workspace = cmp.Or(f.workspace, os.Getenv("TF_WORKSPACE"))
	d := tfsafe.Deployment{
		ID: f.id, Source: address, Version: f.moduleVersion, Workspace: f.workspace, Receipt: f.receipt,
		Accept: f.accept, Env: map[string]string{}, POSIXShell: f.scripts.posixShell,
		InPlace: f.inPlace, PreferInPlace: !cmd.Flags().Changed("in-place"), Relocate: f.relocate,
		ModuleName: f.moduleName, AllowUnusedVars: f.allowUnusedVars, AllowUnlocked: f.allowUnlocked, LogLevel: f.logLevel,
	}
	if f.stash != "" {
		d.Stash = tfsafe.DirStash(f.stash)
	}
	err := refuseArgumentsInEnvironment()
	if err != nil {
		return nil, d, err
	}
	if d.Backend, err = f.backend.config(); err != nil {
		return nil, d, err
	}
	if d.VarLayers, err = variableLayers(f.variables); err != nil {
		return nil, d, err
	}
	if d.Log, err = a.openLog(f); err != nil {
		return nil, d, err
	}
	for _, assignment := range f.env {
		name, value, _ := strings.Cut(assignment, "=")
		d.Env[name] = value
	}
	a.warnOfSteering()
	dir, err := dataDir(f.dir)
	if err != nil {
		return nil, d, err
	}
	id := f.id
	if id == "" {
		if id, err = f.defaultID(dir, address); err != nil {
			return nil, d, err
		}
		// Each workspace is a state, and so a deployment, of its own.
		d.ID = id
		if f.workspace != "" && f.workspace != "default" {
			d.ID += "#" + f.workspace
		}
		printLine(a.stderr, "Deployment %s", d.ID)
	}
	if f.id == "" {
		if err := a.refuseUnknownDeployment(cmd, f, dir, d); err != nil {
			return nil, d, err
		}
	} else if err := refuseDestroyOfPlainState(cmd, dir, d); err != nil {
		return nil, d, err
	}
	selected := statestore.ReadSelection(address, d.Workspace, d.Backend)
	if err := refuseLocalWorkspace(selected, dir, id, address); err != nil {
		return nil, d, err
	}
	engine, err := a.newEngine(cmd.Context(), f.engineFlags, address)
	return engine, d, err
}

// openLog takes a level without a file to mean standard error.
func (a *app) openLog(f *runFlags) (io.Writer, error) {
	switch {
	case f.logFile == "" && f.logLevel == "":
		return nil, nil
	case f.logFile == "" || f.logFile == "-":
		return terminalLog{a.stderr}, nil
	}
	file, err := os.OpenFile(f.logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) // and closed by the program's end
	if err != nil {
		return nil, fault.Invalid.Errorf("--log: %w", err)
	}
	return file, nil
}

// variableLayers reads a pipe itself, since a command may call the engine more than once.
func variableLayers(flags []variableFlag) (layers []tfsafe.VarLayer, err error) {
	for _, flag := range flags {
		var layer tfsafe.VarLayer
		info, statErr := os.Stat(flag.file)
		switch {
		case flag.file == "":
			name, text, _ := strings.Cut(flag.assignment, "=")
			layer.Vars = map[string]any{name: tfsafe.VarText(text)}
		case statErr != nil || info.Mode().IsRegular() && !strings.HasPrefix(flag.file, "/dev/"):
			layer.File = flag.file
		default:
			if layer.Data, err = inputs.ReadVarFile(flag.file); err != nil {
				return nil, err
			}
			// The engine would not know the file's name.
			if _, err := tfvalue.ParseVariables(flag.file, layer.Data); err != nil {
				return nil, err
			}
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func structuredOrText(text string) any {
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if value, err := tfvalue.ParseExpression(text); err == nil {
			return value
		}
	}
	return text
}
