package tfvalue

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// checkBlocks refuses the blocks that cannot stand for one object without a loss. HCL itself
// refuses an argument that is given twice.
func checkBlocks(body *hclsyntax.Body) error {
	seen := map[string]bool{}
	for _, block := range body.Blocks {
		line := block.TypeRange.Start.Line
		if len(block.Labels) > 0 {
			return fmt.Errorf(`line %d: the block %q has a label: write values, as in name = "value"`, line, block.Type)
		}
		if seen[block.Type] || body.Attributes[block.Type] != nil {
			return fmt.Errorf("line %d: %q is given twice: keep one, or write a list, as in %s = [{…}, {…}]", line, block.Type, block.Type)
		}
		seen[block.Type] = true
		if err := checkBlocks(block.Body); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys refuses a valid JSON object that has a key twice at any depth, as Terraform does.
// It names only keys of the outermost object, since any other may be part of a secret.
func checkKeys(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	line := func() int { return 1 + bytes.Count(data[:decoder.InputOffset()], []byte("\n")) }
	_, _ = decoder.Token() // the opening brace
	seen := map[string]bool{}
	for decoder.More() {
		name := nextKey(decoder)
		if name == jsonComment {
			_ = decoder.Decode(new(json.RawMessage)) // the document is valid
			continue
		}
		if seen[name] {
			return fmt.Errorf("line %d: %q is given twice: keep one", line(), name)
		}
		seen[name] = true
		if repeatsKey(decoder) {
			return fmt.Errorf("line %d: an object in %q has a key twice: keep one", line(), name)
		}
	}
	return nil
}

// repeatsKey reads one value, and stops after the first key that an object in it has twice.
func repeatsKey(decoder *json.Decoder) bool {
	opening, _ := decoder.Token() // the document is valid
	if _, isContainer := opening.(json.Delim); !isContainer {
		return false
	}
	seen := map[string]bool{}
	for decoder.More() {
		if opening == json.Delim('{') {
			key := nextKey(decoder)
			if seen[key] {
				return true
			}
			seen[key] = true
		}
		if repeatsKey(decoder) {
			return true
		}
	}
	_, _ = decoder.Token() // the closing bracket
	return false
}

// nextKey returns a key in the normal form in which Terraform compares it.
func nextKey(decoder *json.Decoder) string {
	token, _ := decoder.Token() // the document is valid
	key, _ := token.(string)
	return cty.NormalizeString(key)
}
