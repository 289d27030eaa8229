package report

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// generatedFile matches the name of one of tfsafe's files, and any position in it.
var generatedFile = regexp.MustCompile(`\S*zzz_tfsafe\w*\.tf(\.json)?(:\d+(,[\d,-]*\d)?| line \d+)`)

// inUsersTerms names the user's files in place of the working tree's, and gives advice
// that a user of tfsafe can follow. tree is nil until the call has one.
func inUsersTerms(tree *workcopy.Copy, text string) string {
	if tree == nil {
		return text
	}
	var pairs []string
	if module := tree.Module(); module != "." {
		pairs = append(pairs, " "+module+"/", " ")
	}
	const separator = string(filepath.Separator)
	actual := filepath.Clean(tree.From()) // which is "." for a module that has no directory
	for _, dir := range tree.Levels() {
		under := strings.TrimPrefix(strings.TrimSuffix(actual, separator)+separator, "."+separator)
		pairs = append(pairs, dir+separator, under, dir, actual)
		actual = filepath.Join(actual, "..")
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	return wording.Advise(generatedFile.ReplaceAllString(text, "the deployment's settings"))
}

// diagnosticInUsersTerms gives File relative to the deployed module.
func diagnosticInUsersTerms(tree *workcopy.Copy, d exec.Diagnostic) exec.Diagnostic {
	if tree == nil {
		return d
	}
	d.Summary = inUsersTerms(tree, d.Summary)
	d.Detail = inUsersTerms(tree, d.Detail)
	d.File = strings.TrimPrefix(inUsersTerms(tree, filepath.ToSlash(d.File)), tree.Module()+"/")
	if isGenerated(d.File) {
		d.File = ""
		d.Line = 0
		d.Code = ""
	}
	return d
}

// isGenerated knows the files of variables and settings by their place outside the tree.
func isGenerated(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, "zzz_tfsafe") || name != file && (name == secretfile.Variables || name == secretfile.BackendSettings)
}
