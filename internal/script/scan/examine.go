package scan

import (
	"bytes"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/script/localexec"
	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/platform"
)

const (
	// maxWalked bounds the search of one directory for faulty scripts.
	maxWalked = 20_000
	// maxSuspects is how many possible faults a notice lists.
	maxSuspects = 3
)

func isUnknown(text string) bool { return strings.Contains(text, unknown) }

func (s *scanner) examineExternal(site *Site, scope *scope, b block) {
	s.examine(site, scope, scope.words(b.attribute("program"), 0), scope.text(b.attribute("working_dir"), 0), s.Env)
}

func (s *scanner) examineLocalExec(site *Site, scope *scope, b block) {
	dir := scope.text(b.attribute("working_dir"), 0)
	p := localexec.Provisioner{
		Command: scope.text(b.attribute("command"), 0), Interpreter: scope.words(b.attribute("interpreter"), 0),
		Dir: s.absolute(dir),
	}
	args, switched := p.Args(s.OS, s.POSIXShell)
	s.examine(site, scope, args, dir, append(slices.Clone(s.Env), searchPath(scope.evaluate(b.attribute("environment")))...))
	site.Simple = isSimple(args)
	if switched {
		site.Choice.Faults = slices.DeleteFunc(site.Choice.Faults, func(f platform.Fault) bool { return f.File == args[0] })
		site.Choice.Faults = append(site.Choice.Faults, platform.Fault{
			Kind: platform.NotWindows, Problem: "is for a POSIX shell, and Terraform would give it to cmd.exe", Remedy: "give it an interpreter",
		})
	}
}

// searchPath picks from a provisioner's environment what decides how it starts.
func searchPath(environment cty.Value) []string {
	if environment.IsNull() || !environment.IsKnown() || !environment.Type().IsObjectType() && !environment.Type().IsMapType() {
		return nil
	}
	if value, set := environment.AsValueMap()["PATH"]; set {
		if text, known := asText(value); known {
			return []string{"PATH=" + text}
		}
	}
	return nil
}

func (s *scanner) examine(site *Site, scope *scope, args []string, dir string, env []string) {
	site.Unknown = isUnknown(dir) || slices.ContainsFunc(args, isUnknown)
	if len(args) == 0 {
		return // Terraform itself refuses an empty command
	}
	mayHideScript := isUnknown(dir) || hidesScript(args)
	if !isUnknown(args[0]) && (!isUnknown(dir) || filepath.IsAbs(args[0]) || !strings.ContainsAny(args[0], `/\`)) {
		site.Choice, site.Err = s.explain(args, dir, env)
		site.Choice.Needs = slices.DeleteFunc(site.Choice.Needs, isUnknown)
		site.Choice.Missing = slices.DeleteFunc(site.Choice.Missing, isUnknown)
		if mayHideScript {
			site.Err = nil // the error may be caused by the placeholder for the unknown part
		}
	}
	if mayHideScript {
		around := s.surroundings(scope)
		site.Suspects = around.Faults[:min(len(around.Faults), maxSuspects)]
		site.Choice.Needs = union(site.Choice.Needs, around.Needs)
		site.Choice.Missing = union(site.Choice.Missing, around.Missing)
	}
}

func (s *scanner) explain(args []string, dir string, env []string) (platform.Choice, error) {
	cmd := platform.Cmd{Args: args, Dir: s.absolute(dir), Env: append([]string{}, env...), Interpreters: s.Interpreters}
	return cmd.ExplainOn(s.OS)
}

func (s *scanner) absolute(dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(s.Root, dir)
}

// hidesScript reports whether an unknown part may name a program or script, as
// opposed to being a mere argument.
func hidesScript(args []string) bool {
	takesCommands := slices.Contains([]string{"sh", "bash", "dash", "ash", "env", "cmd"}, strings.TrimSuffix(path.Base(args[0]), ".exe"))
	if isUnknown(args[0]) || !takesCommands {
		return isUnknown(args[0])
	}
	return slices.ContainsFunc(args[1:], func(arg string) bool {
		if !isUnknown(arg) {
			return false
		}
		outline := shell.Describe(arg)
		return len(outline.Gaps) > 0 || slices.ContainsFunc(outline.Mentions, func(m shell.Mention) bool { return isUnknown(m.Text) })
	})
}

// surroundings looks for whatever a command that cannot be evaluated may trip over: a
// missing shell, CRLF in the configuration that its text comes from, or a script in its
// module or in those that call it which is faulty or needs a program.
func (s *scanner) surroundings(scope *scope) (all platform.Choice) {
	for _, name := range []string{"/bin/sh", "/bin/bash"} {
		choice, _ := s.explain([]string{name, "-c", ":"}, "", s.Env)
		all.Faults = append(all.Faults, choice.Faults...)
	}
	for ; scope != nil; scope = scope.parent {
		found, done := s.scripts[scope.module.Dir]
		if !done {
			found = s.scriptsOf(scope.module)
			found.Faults = append(found.Faults, s.heredocsWithCRLF(scope.module)...)
			s.scripts[scope.module.Dir] = found
		}
		all.Faults = union(all.Faults, found.Faults)
		all.Needs = union(all.Needs, found.Needs)
		all.Missing = union(all.Missing, found.Missing)
	}
	return all
}

func union[T comparable](list, more []T) []T {
	for _, element := range more {
		if !slices.Contains(list, element) {
			list = append(list, element)
		}
	}
	return list
}

func (s *scanner) heredocsWithCRLF(module *tfconfig.Module) (faults []platform.Fault) {
	for _, file := range module.Files {
		if bytes.Contains(file.Bytes, []byte("<<")) && bytes.Contains(file.Bytes, []byte("\r\n")) {
			faults = append(faults, platform.Fault{
				Kind: platform.CRLF, File: s.relative(file.Path), Problem: "has CRLF line ends, which its heredocs keep", Remedy: "save it with LF line ends",
			})
		}
	}
	return faults
}

// scriptsOf gathers the faults of the scripts in a module's directory, and the needs of
// those that its configuration names. Others may serve only its authors.
func (s *scanner) scriptsOf(module *tfconfig.Module) (all platform.Choice) {
	walked := 0
	_ = filepath.WalkDir(module.Dir, func(file string, entry fs.DirEntry, err error) error {
		walked++
		switch {
		case err != nil:
			return nil
		case walked > maxWalked:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return fs.SkipDir
		case entry.IsDir() || !isScript(file):
			return nil
		}
		isNamed := slices.ContainsFunc(module.Files, func(f tfconfig.File) bool { return bytes.Contains(f.Bytes, []byte("/"+entry.Name())) })
		if !isNamed && len(all.Faults) >= maxSuspects {
			return nil
		}
		choice, err := s.explain([]string{"./" + s.relative(file)}, "", s.Env)
		if err == nil && len(choice.Faults) > 0 { // one that cannot start in any way gains nothing from the plugins
			all.Faults = append(all.Faults, choice.Faults[0])
		}
		if isNamed {
			all.Needs = union(all.Needs, choice.Needs)
			all.Missing = union(all.Missing, choice.Missing)
		}
		return nil
	})
	return all
}

// isScript is false for mere source code, such as a function's that the module uploads.
func isScript(file string) bool {
	switch filepath.Ext(file) {
	case ".sh", ".bash", ".ps1":
		return true
	case "", ".py", ".js", ".rb", ".pl", ".tpl", ".tftpl", ".tmpl":
		return localexec.HasShebang(file)
	}
	return false
}
