package gateway

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Names returns a superset of the types that a plan can need: those in the state,
// and every word of the configuration. So it covers import, moved, removed and
// check blocks, and whatever block a later Terraform adds.
func Names(modules []*tfconfig.Module, state *statefile.State) map[string]bool {
	names, seen := map[string]bool{}, map[string]bool{}
	for _, resource := range state.Resources {
		names[resource.Type] = true
	}
	for _, module := range modules {
		for _, file := range module.Files {
			if seen[file.Path] {
				continue
			}
			seen[file.Path] = true
			for word := range bytes.FieldsFuncSeq(file.Bytes, endsWord) {
				names[string(word)] = true
			}
			for _, block := range tfconfig.ResourceBlocks(file.Body) { // a label may hold escapes
				names[block.Labels[0]] = true
			}
		}
	}
	return names
}

func endsWord(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-", r)
}
