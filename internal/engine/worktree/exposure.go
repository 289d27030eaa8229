package worktree

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

var (
	// packingArguments name a directory that a resource or a well-known module packs during the plan.
	packingArguments = []string{"source_dir", "source_path"}
	// sparesConfiguration matches an expression that filters configuration files out by itself.
	sparesConfiguration = regexp.MustCompile(`zzz_tfsafe|\.tf(\$|\b)`)
)

// listing is a place where a module may come upon tfsafe's files.
type listing struct {
	at hcl.Range
	// harmful is set if they are sure to get into a result.
	harmful bool
}

// strangers are files beside the module that are not its own.
type strangers struct {
	// below returns their paths from an absolute directory.
	below func(dir string) []string
	// spared matches an expression that filters them out by itself.
	spared *regexp.Regexp
}

// RefuseListingOfGenerated refuses a module that would list or pack tfsafe's files, or the caller's secret
// ones. They have to be beside the module while Terraform plans.
func (m *Module) RefuseListingOfGenerated() error {
	for _, name := range slices.Sorted(maps.Keys(m.run.Inputs.Given.SecretFiles)) {
		for _, found := range m.listingsOf(m.secretFile(name)) {
			if found.harmful {
				return fault.Invalid.Errorf("%s would list or pack the secret file %s: exclude it there, or move the data into a directory of its own", m.position(found.at), name)
			}
		}
	}
	for _, found := range m.listingsOfGenerated() {
		if found.harmful {
			return fault.Invalid.Errorf("%s would list or pack %s and %s, which tfsafe has beside the module while it plans: "+
				"exclude zzz_tfsafe* there, or move the data into a directory of its own", m.position(found.at), secretfile.Generated, secretfile.GeneratedOverride)
		}
	}
	return nil
}

// WithoutGenerated runs an apply while the module's directory has none of tfsafe's files, so that
// no script finds or packs one. The saved plan has its own copy of them. They stay if a fileset may
// have come upon them, since Terraform wants the same answer from it as in the plan.
func (m *Module) WithoutGenerated(apply func()) error {
	if len(m.listingsOfGenerated()) > 0 {
		apply()
		return nil
	}
	if err := secretfile.RemoveGenerated(m.Top().Dir); err != nil {
		return err
	}
	apply()
	return m.regenerate()
}

func (m *Module) listingsOfGenerated() []listing {
	return m.listingsOf(strangers{m.generatedBelow, sparesConfiguration})
}

// secretFile counts only from the module's directory and above. A directory below is packed with it on purpose.
func (m *Module) secretFile(name string) strangers {
	stem := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), path.Ext(name)), ".")
	return strangers{spared: regexp.MustCompile(regexp.QuoteMeta(cmp.Or(stem, path.Base(name)))), below: func(dir string) []string {
		module, err := filepath.Rel(dir, m.Top().Dir)
		if err != nil || !filepath.IsLocal(module) {
			return nil
		}
		return []string{path.Join(filepath.ToSlash(module), name)}
	}}
}

// pathsOf returns those of the strangers from a directory that the module names.
func (m *Module) pathsOf(files strangers, dir string) []string {
	if dir == "" {
		return nil
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(m.run.Root(), dir)
	}
	return files.below(dir)
}

func (m *Module) listingsOf(files strangers) (found []listing) {
	evaluators := scan.Evaluators(m.scanRequest())
	for i, module := range m.Tree {
		for _, file := range module.Files {
			if mentionsAny(file, packingArguments...) {
				found = append(found, m.packingsIn(files, file, evaluators[i])...)
			}
			if mentionsAny(file, "fileset") {
				found = append(found, m.filesetsIn(files, file, evaluators[i])...)
			}
		}
	}
	return found
}

func mentionsAny(file tfconfig.File, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(file.Bytes, []byte(word)) })
}

func (m *Module) packingsIn(files strangers, file tfconfig.File, values scan.Evaluator) (found []listing) {
	for _, block := range slices.Concat(tfconfig.ResourceBlocks(file.Body), tfconfig.Blocks(file.Body, "module", "name")) {
		for _, name := range packingArguments {
			dir := tfconfig.Attribute(block.Body, name)
			if dir != nil && values.Text(tfconfig.Attribute(block.Body, "count")) != "0" && m.packs(files, block, file, dir, values) {
				found = append(found, listing{at: dir.Range(), harmful: true})
			}
		}
	}
	return found
}

// packs goes by the excludes of archive_file. Of a module's own ways to exclude, it only sees that they are mentioned.
func (m *Module) packs(files strangers, block *hcl.Block, file tfconfig.File, dir hcl.Expression, values scan.Evaluator) bool {
	if body, isNative := block.Body.(*hclsyntax.Body); isNative && block.Type == "module" && files.spared.Match(body.Range().SliceBytes(file.Bytes)) {
		return false
	}
	excludes := values.Texts(tfconfig.Attribute(block.Body, "excludes"))
	var found []string
	for _, packed := range append(values.Texts(dir), values.Text(dir)) { // it may be a list
		found = append(found, m.pathsOf(files, packed)...)
	}
	return slices.ContainsFunc(found, func(name string) bool {
		return !slices.ContainsFunc(excludes, func(pattern string) bool { return matches(pattern, name) || matches(pattern+"/**", name) })
	})
}

func (m *Module) filesetsIn(files strangers, file tfconfig.File, values scan.Evaluator) (found []listing) {
	body, isNative := file.Body.(*hclsyntax.Body)
	if !isNative {
		return []listing{{}}
	}
	// The walk comes to each argument before the calls in it.
	var argument *hclsyntax.Attribute
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if attribute, ok := node.(*hclsyntax.Attribute); ok {
			argument = attribute
		}
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		if !ok || call.Name != "fileset" || len(call.Args) != 2 {
			return nil
		}
		dir := values.Text(call.Args[0])
		pattern := values.Text(call.Args[1])
		lists := slices.ContainsFunc(m.pathsOf(files, dir), func(name string) bool { return matches(pattern, name) })
		if !lists && !mayEndAtModule(dir, pattern) {
			return nil
		}
		around := slices.Concat(file.Bytes[argument.Range().Start.Byte:call.Range().Start.Byte], file.Bytes[call.Range().End.Byte:argument.Range().End.Byte])
		filtered := argument.Name == "excludes" || files.spared.Match(around)
		found = append(found, listing{at: call.Range(), harmful: lists && !filtered && !strings.Contains(pattern, scan.UnknownText)})
		return nil
	})
	return found
}

// mayEndAtModule is true of a fileset whose directory is not yet known, and whose pattern could match there.
func mayEndAtModule(dir, pattern string) bool {
	unknown := strings.HasSuffix(strings.TrimRight(dir, "/."), scan.UnknownText)
	return unknown && (matches(pattern, secretfile.Generated) || matches(pattern, secretfile.GeneratedOverride))
}

func (m *Module) generatedBelow(dir string) (names []string) {
	for _, holder := range []string{m.run.Root(), m.Top().Dir} {
		for _, name := range []string{secretfile.Generated, secretfile.GeneratedOverride} {
			file := filepath.Join(holder, name)
			relative, err := filepath.Rel(dir, file)
			if _, statErr := os.Stat(file); err == nil && statErr == nil && filepath.IsLocal(relative) {
				names = append(names, filepath.ToSlash(relative))
			}
		}
	}
	return names
}

// matches reads a pattern as fileset does. One that is not yet known matches all.
func matches(pattern, name string) bool {
	if strings.Contains(pattern, scan.UnknownText) {
		return true
	}
	matched, _ := doublestar.Match(strings.TrimPrefix(pattern, "./"), name) // Terraform reports a malformed one
	return matched
}

func (m *Module) position(at hcl.Range) string {
	name, _ := filepath.Rel(m.Top().Dir, at.Filename) // both are absolute
	return fmt.Sprintf("%s line %d", filepath.ToSlash(name), at.Start.Line)
}
