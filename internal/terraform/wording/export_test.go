package wording

import "regexp"

// Patterns are the meanings' expressions, and Extractors all the others.
var (
	Patterns   = patterns
	Extractors = []*regexp.Regexp{missingProvider, lockField, httpHolder, hostedLock, pgLock, variableLine, crash, providerLine, heading, position, snippet,
		commandOutput, exitStatus, setVariable}
)
