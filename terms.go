package tfsafe

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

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
	actual := filepath.Clean(tree.From()) // which is "." for a module that has no directory
	for _, dir := range tree.Levels() {
		under := strings.TrimPrefix(strings.TrimSuffix(actual, string(filepath.Separator))+string(filepath.Separator), "."+string(filepath.Separator))
		pairs = append(pairs, dir+string(filepath.Separator), under, dir, actual)
		actual = filepath.Join(actual, "..")
	}
	return wording.Advise(generatedFile.ReplaceAllString(strings.NewReplacer(pairs...).Replace(text), "the deployment's settings"))
}

// diagnosticInUsersTerms gives File relative to the deployed module.
func diagnosticInUsersTerms(tree *workcopy.Copy, d Diagnostic) Diagnostic {
	if d.Summary, d.Detail = inUsersTerms(tree, d.Summary), inUsersTerms(tree, d.Detail); tree == nil {
		return d
	}
	if d.File = strings.TrimPrefix(inUsersTerms(tree, filepath.ToSlash(d.File)), tree.Module()+"/"); isGenerated(d.File) {
		d.File, d.Line, d.Code = "", 0, ""
	}
	return d
}

// isGenerated knows the files of variables and settings by their place outside the tree.
func isGenerated(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, "zzz_tfsafe") || name != file && (name == secretfile.Variables || name == secretfile.BackendSettings)
}
