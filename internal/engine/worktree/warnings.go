package worktree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// These patterns decide only what is warned of.
var (
	absolutePath   = regexp.MustCompile(`\bpath\.cwd\b|\babspath\s*\(`)
	takesPathApart = regexp.MustCompile(`\b(basename|dirname|split|regex|regexall)\s*\(`)
	// usesDirectory matches a fileset over, or a packing of, a module's whole directory. Its
	// groups are the kind of path, in one of two spellings, and fileset's pattern.
	usesDirectory = regexp.MustCompile(`(?m)(?:\bfileset\(|\b(?:source_dir|source_path|context)\s*=)\s*` +
		`(?:path\.(module|root|cwd)\b|"\$\{path\.(module|root|cwd)\}/?\.?"|"\./?")(?:\s*,\s*"([^"]*)"\s*\))?`)
	// commandWithPath matches a command in which an absolute path has no quotes of its own.
	commandWithPath = regexp.MustCompile(`\bcommand\s*=\s*"(?:[^"\n]*\s)?\$\{(?:abspath\(|path\.cwd)`)
)

// Warnings names the ways in which the module may not do what it does under Terraform.
func (m *Module) Warnings(state *statefile.State) (warnings []exec.Diagnostic) {
	warn := func(at exec.Diagnostic, summary, format string, args ...any) {
		at.Warning, at.Summary, at.Detail = true, summary, fmt.Sprintf(format, args...)
		warnings = append(warnings, at)
	}
	if at, found := m.listingOfGeneratedFiles(); found {
		warn(at, "The module may list or pack tfsafe's files", "Its directory also holds %s and %s during a call. Exclude zzz_tfsafe*, "+
			"or move the data into a directory of its own.", secretfile.Generated, secretfile.GeneratedOverride)
	}
	if at, found := m.find(commandWithPath); found && strings.Contains(m.run.Cwd(), " ") && !strings.Contains(m.SourceDir, " ") {
		quote := map[bool]string{true: `\"`, false: "'"}[runtime.GOOS == "windows"]
		warn(at, "A command has a path with a space", "The module runs under a Dir that has a space in its path. Put %s around the path in the "+
			"command, or choose a Dir (--dir) with no space.", quote)
	}
	if m.run.Cwd() != m.run.Root() {
		return warnings
	}
	at, usesPath := m.find(absolutePath)
	place := m.run.Dir.Copy().Place()
	_, splitsPath := m.find(takesPathApart)
	if usesPath && splitsPath && m.realPlace != "" && place.Name() != m.realPlace.Name() {
		warn(at, "The module runs in a directory of another name", "It is %q, as when this deployment was first applied, and not %q. "+
			"To switch, set Relocate (--relocate) once, and review the plan: what is named after the directory will change.", place.Name(), m.realPlace.Name())
	}
	from, _ := json.Marshal(filepath.ToSlash(m.run.Dir.Copy().From()))
	if usesPath && len(from) > len(`"/"`) && state.Text(generate.OwnerOutput) == "" && bytes.Contains(state.Raw, from[:len(from)-1]) {
		warn(at, "The state holds the module's own path", "The module runs in a private copy, whose path is another, so the plan may change "+
			"what holds it. Set InPlace (--in-place) to keep the path.")
	}
	return warnings
}

func (m *Module) listingOfGeneratedFiles() (exec.Diagnostic, bool) {
	for i, module := range m.Tree {
		for _, file := range module.Files {
			if bytes.Contains(file.Bytes, []byte("zzz_tfsafe")) {
				continue
			}
			for _, at := range usesDirectory.FindAllSubmatchIndex(file.Bytes, -1) {
				groups := usesDirectory.FindStringSubmatch(string(file.Bytes[at[0]:at[1]]))
				isRoot := groups[1]+groups[2] != "module" || i == 0 && m.Name == ""
				if isRoot && (groups[3] == "" || matchesGenerated(groups[3])) {
					return m.position(file, at[0]), true
				}
			}
		}
	}
	return exec.Diagnostic{}, false
}

func matchesGenerated(pattern string) bool {
	pattern = strings.ReplaceAll(strings.ReplaceAll(pattern, "**/", ""), "**", "*")
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, _ := strings.Cut(rest, "}")
	return slices.ContainsFunc(strings.Split(choices, ","), func(choice string) bool {
		matched, _ := path.Match(before+choice+after, secretfile.Generated)
		return matched
	})
}

func (m *Module) find(pattern *regexp.Regexp) (exec.Diagnostic, bool) {
	for _, module := range m.Tree {
		for _, file := range module.Files {
			if at := pattern.FindIndex(file.Bytes); at != nil {
				return m.position(file, at[0]), true
			}
		}
	}
	return exec.Diagnostic{}, false
}

func (m *Module) position(file tfconfig.File, offset int) exec.Diagnostic {
	name, _ := filepath.Rel(m.run.Root(), file.Path) // both are absolute
	return exec.Diagnostic{File: filepath.ToSlash(name), Line: 1 + bytes.Count(file.Bytes[:offset], []byte("\n"))}
}
