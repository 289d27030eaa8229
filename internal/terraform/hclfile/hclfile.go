// Package hclfile is the one way into HCL's parsers. They recurse without a limit,
// and need a few hundred bytes for each token; a stack overflow or a lack of memory
// cannot be recovered from. So every text is measured before it is parsed.
//
// A syntax error is returned as [hcl.Diagnostics], and a text past a limit as [ErrLimit].
package hclfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// The limits, which docs/security.md states.
const (
	// MaxSize is for one file, and MaxTotalSize for all that are in memory together.
	MaxSize      = 64 << 20
	MaxTotalSize = 256 << 20

	maxNesting     = 1000
	maxBlocks      = 100_000
	maxTokens      = 3_000_000
	maxTotalTokens = 20_000_000
	// maxValueTokens is lower, as values can be given in JSON at a tenth of the cost.
	maxValueTokens = 1_000_000
)

// ErrLimit marks a text that may be valid, but is too large or too deep to be read.
var ErrLimit = errors.New("a limit is passed")

func limitError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

// Modules parses the configuration files of one module tree, and bounds their total.
// The zero value is ready.
type Modules struct{ size, tokens int }

// Parse reads a configuration file, as JSON if its name says so.
func (m *Modules) Parse(data []byte, name string) (hcl.Body, error) {
	isJSON := strings.HasSuffix(name, ".json")
	measure := measureNative
	if isJSON {
		measure = measureJSONConfig
	}
	tokens, err := measure(data)
	if err == nil {
		err = m.add(len(data), tokens)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case isJSON:
		return body(hcljson.Parse(data, name))
	}
	return body(hclsyntax.ParseConfig(data, name, hcl.InitialPos))
}

func (m *Modules) add(size, tokens int) error {
	m.size += size
	m.tokens += tokens
	if m.size > MaxTotalSize || m.tokens > maxTotalTokens {
		return limitError("the modules together have more than %d MiB or %d tokens: split the deployment", MaxTotalSize>>20, maxTotalTokens)
	}
	return nil
}

// ParseValues reads a file of constants in native syntax, such as variables or a
// lock file. The name is only for the positions in its syntax errors.
func ParseValues(data []byte, name string) (hcl.Body, error) {
	if _, err := values.check(data); err != nil {
		return nil, err
	}
	return body(hclsyntax.ParseConfig(data, name, hcl.InitialPos))
}

// ParseExpression reads one value in native syntax.
func ParseExpression(data []byte) (hcl.Expression, error) {
	if _, err := expression.check(data); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseExpression(data, "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return expr, nil
}

// ParseTemplate reads a template, whose first byte is at that position of the named file.
func ParseTemplate(data []byte, name string, start hcl.Pos) (hclsyntax.Expression, error) {
	if _, err := template.check(data); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseTemplate(data, name, start)
	if diags.HasErrors() {
		return nil, diags
	}
	return expr, nil
}

// BlankComments overwrites the comments in a file of native syntax with line ends. It leaves
// those that come after an invalid character, or past a limit.
func BlankComments(data []byte) {
	c := config.newCounter(data)
	c.onComment = func(comment []byte) {
		for i := range comment {
			comment[i] = '\n'
		}
	}
	c.run(config.maxTokens)
}

func body(file *hcl.File, diags hcl.Diagnostics) (hcl.Body, error) {
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Body, nil
}

func tooDeep(line int) error {
	return limitError("line %d: values or blocks are nested more than %d deep, or more than %d operators are chained: "+
		"break it into smaller parts", line, maxNesting, maxNesting*levelCost)
}

func tooManyTokens(limit int, remedy string) error {
	return limitError("it has more than %d tokens (names, values and punctuation): %s", limit, remedy)
}
