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
		if mayHideScript {
			site.Err = nil // the error may be caused by the placeholder for the unknown part
		}
	}
	if mayHideScript {
		site.Suspects = s.suspectsFor(scope)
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

// suspectsFor looks for whatever a command that cannot be evaluated may trip
// over: a missing shell, CRLF in the configuration that its text comes from, or
// a faulty script in its module or in those that call it.
func (s *scanner) suspectsFor(scope *scope) []platform.Fault {
	var suspects []platform.Fault
	for _, name := range []string{"/bin/sh", "/bin/bash"} {
		choice, _ := s.explain([]string{name, "-c", ":"}, "", s.Env)
		suspects = append(suspects, choice.Faults...)
	}
	for ; scope != nil; scope = scope.parent {
		dir := scope.module.Dir
		if _, done := s.suspects[dir]; !done {
			s.suspects[dir] = append(s.faultyScripts(dir), s.heredocsWithCRLF(scope.module)...)
		}
		for _, f := range s.suspects[dir] {
			if !slices.Contains(suspects, f) {
				suspects = append(suspects, f)
			}
		}
	}
	return suspects[:min(len(suspects), maxSuspects)]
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

func (s *scanner) faultyScripts(dir string) (faults []platform.Fault) {
	walked := 0
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		switch walked++; {
		case err != nil:
		case len(faults) >= maxSuspects || walked > maxWalked:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return fs.SkipDir
		case !entry.IsDir() && isScript(file):
			// One that cannot start in any way gains nothing from the plugins.
			if choice, err := s.explain([]string{"./" + s.relative(file)}, "", s.Env); err == nil && len(choice.Faults) > 0 {
				faults = append(faults, choice.Faults[0])
			}
		}
		return nil
	})
	return faults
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
