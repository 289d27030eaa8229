package main

import (
	"regexp"
	"strings"
)

// tfsafe's messages advise its own fields and flags. An object's author has only the spec.

var (
	inTheSpec = strings.NewReplacer(
		"AllowUnusedVars (--allow-unused-vars)", "spec.allowUnusedVars",
		"Relocate (--relocate)", "spec.relocate",
		"(Imports, --import)", "(spec.imports)",
		"Vars (--var or --var-file)", "spec.vars",
		"set Source or Files", "set spec.source or spec.inline",
		"give one in Credentials", "give one in spec.gitSecret",
		"VarText (--var)", "its key in spec.varsSecret",
		"Dir (--dir)", "--dir",
	)
	// notInTheSpec matches a field with its flag, as in "InPlace (--in-place)".
	notInTheSpec = regexp.MustCompile(`\b[A-Z]\w+ \(--[a-z-]+`)
	// clause matches text with the punctuation that comes before it.
	clause = regexp.MustCompile(`(?s)(^|[,;:.] (?:or )?|\n)(?:[^,;:.\n]|[,;:.]\S|\.$)*`)
)

// explain returns an error's message without the advice that cannot be followed here.
func explain(err error) string {
	var told strings.Builder
	// If the first of two remedies goes, the second takes its place.
	var opening string
	message := inTheSpec.Replace(err.Error())
	end := 0
	for _, at := range clause.FindAllStringSubmatchIndex(message, -1) {
		told.WriteString(message[end:at[0]])
		end = at[1]
		punctuation, text := message[at[2]:at[3]], message[at[3]:end]
		if opening != "" && punctuation == ", or " {
			punctuation = opening
		}
		opening = ""
		if notInTheSpec.MatchString(text) {
			opening = punctuation
		} else {
			told.WriteString(punctuation + text)
		}
	}
	return told.String() + message[end:]
}
