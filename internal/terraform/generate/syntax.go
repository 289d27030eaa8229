package generate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// block is a block of configuration, or a file, which is one without a header.
type block struct {
	header string
	// arguments maps names to expressions.
	arguments map[string]string
	blocks    []*block
}

// add appends a new block.
func (b *block) add(kind string, labels ...string) *block {
	for _, label := range labels {
		kind += " " + quote(label)
	}
	b.blocks = append(b.blocks, &block{header: kind})
	return b.blocks[len(b.blocks)-1]
}

// at returns the one block of a kind, which it adds if need be.
func (b *block) at(kind string) *block {
	if i := slices.IndexFunc(b.blocks, func(other *block) bool { return other.header == kind }); i >= 0 {
		return b.blocks[i]
	}
	return b.add(kind)
}

func (b *block) set(name, expression string) *block {
	if b.arguments == nil {
		b.arguments = map[string]string{}
	}
	b.arguments[name] = expression
	return b
}

func (b *block) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.arguments)) {
		fmt.Fprintf(&text, "%s = %s\n", name, b.arguments[name])
	}
	for _, nested := range b.blocks {
		fmt.Fprintf(&text, "%s {\n%s}\n", nested.header, nested)
	}
	return text.String()
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// constant returns the expression for a normalised value.
func constant(value any) string {
	var items []string
	switch v := value.(type) {
	case string:
		return quote(v)
	case []any:
		for _, item := range v {
			items = append(items, constant(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			items = append(items, quote(key)+" = "+constant(v[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	default:
		text, _ := json.Marshal(v) // a number, a boolean or null
		return string(text)
	}
}
