package worktree

import (
	"context"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

var (
	// absolutePath matches where a configuration learns its own absolute path.
	absolutePath   = regexp.MustCompile(`\bpath\.cwd\b|\babspath\s*\(`)
	takesPathApart = regexp.MustCompile(`\b(basename|dirname|split|regex|regexall)\s*\(`)
	// quoted matches what a shell keeps as one word. That includes the value of an assignment.
	quoted           = regexp.MustCompile(`"[^"]*"|'[^']*'|\b\w+=(\$\(pwd\)|\$\{?PWD\b)`)
	workingDirectory = regexp.MustCompile("\\$\\{?PWD\\b|\\$\\(pwd\\)|`pwd`")
)

// UsesOwnPath reports whether the module runs in a private copy, and can put that copy's path into a plan.
func (m *Module) UsesOwnPath() bool { return !m.run.Dir.InPlace() && m.mentions(absolutePath) }

func (m *Module) mentions(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(m.Tree, func(module *tfconfig.Module) bool {
		return slices.ContainsFunc(module.Files, func(file tfconfig.File) bool { return pattern.Match(file.Bytes) })
	})
}

// NoteKeptName tells the caller of a module that goes by a name which its directory no longer has.
func (m *Module) NoteKeptName(ctx context.Context) {
	if m.realPlace != "" && m.place.Name() != m.realPlace.Name() && m.UsesOwnPath() && m.mentions(takesPathApart) {
		m.run.Report.Notify(ctx, "keeping the name %q that the module's directory had at the first apply, in place of %q; "+
			"to change what is named after it, set Relocate (--relocate) once", m.place.Name(), m.realPlace.Name())
	}
}

// RefuseSplitCommands refuses a command in which a space in Dir's path would split the private
// copy's. With onlyOnDestroy it looks only at the provisioners that a destroy runs.
func (m *Module) RefuseSplitCommands(onlyOnDestroy bool) error {
	spaced := m.run.Inputs.Config.Dir
	if m.run.Dir.InPlace() || !strings.Contains(spaced, " ") {
		return nil
	}
	evaluators := scan.Evaluators(m.scanRequest())
	for i, module := range m.Tree {
		for _, command := range commandsOf(module, onlyOnDestroy) {
			unquoted := quoted.ReplaceAllString(evaluators[i].Text(command), "")
			if strings.Contains(unquoted, filepath.ToSlash(spaced)) || workingDirectory.MatchString(unquoted) {
				quote := map[bool]string{true: `\"`, false: "'"}[runtime.GOOS == "windows"]
				return fault.Invalid.Errorf("%s: the space in %q would split the module's path in this command: put %s around the path, "+
					"choose a Dir (--dir) with no space, or set InPlace (--in-place)", m.position(command.Range()), spaced, quote)
			}
		}
	}
	return nil
}

// commandsOf returns the texts that a module gives to a shell.
func commandsOf(module *tfconfig.Module, onlyOnDestroy bool) (commands []hcl.Expression) {
	for _, file := range module.Files {
		for _, block := range append(tfconfig.ResourceBlocks(file.Body), tfconfig.Blocks(file.Body, "removed")...) {
			if program := tfconfig.Attribute(block.Body, "program"); program != nil {
				words, _ := hcl.ExprList(program) // the words of a computed list stay whole
				for i := 1; i < len(words); i++ {
					if flag, _ := tfconfig.Text(words[i-1]); flag == "-c" {
						commands = append(commands, words[i])
					}
				}
			}
			for _, provisioner := range tfconfig.Blocks(block.Body, "provisioner", "type") {
				when := tfconfig.Attribute(provisioner.Body, "when")
				onDestroy := when != nil && hcl.ExprAsKeyword(when) == "destroy"
				if command := tfconfig.Attribute(provisioner.Body, "command"); command != nil && (onDestroy || !onlyOnDestroy) {
					commands = append(commands, command)
				}
			}
		}
	}
	return commands
}
