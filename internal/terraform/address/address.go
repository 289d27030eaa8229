// Package address reads the addresses of resources and modules that users give.
package address

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// maxLength also bounds the nesting that the parser can meet.
const maxLength = 4096

// Address names a module, a resource, or an instance of either.
type Address struct {
	// Text is as Terraform spells it.
	Text string
	// Module is the dotted path of calls, and Resource is like "aws_vpc.a" or "data.aws_vpc.a".
	// It is empty for a module.
	Module, Resource string
	// Keyed is set if any part names an instance.
	Keyed bool
}

// Parse reads an address. If the deployed module is called as child, the address may leave
// that call out.
func Parse(text, child string) (Address, error) {
	malformed := fault.Invalid.Errorf(`%.200q is no address: write one like aws_vpc.a, aws_subnet.b["x"] or module.m[0], `+
		"with quotes that your shell keeps", text)
	if len(text) > maxLength {
		return Address{}, malformed
	}
	steps, diagnostics := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return Address{}, malformed
	}
	a, names := Address{Text: steps.RootName()}, []string{steps.RootName()}
	var keyedAfter []int
	for _, step := range steps[1:] {
		switch s := step.(type) {
		case hcl.TraverseAttr:
			a.Text, names = a.Text+"."+s.Name, append(names, s.Name)
		case hcl.TraverseIndex:
			if s.Key.Type() == cty.Number && !s.Key.AsBigFloat().IsInt() || slices.Contains(keyedAfter, len(names)) {
				return Address{}, malformed
			}
			a.Text, a.Keyed, keyedAfter = a.Text+"["+string(hclwrite.TokensForValue(s.Key).Bytes())+"]", true, append(keyedAfter, len(names))
		}
	}
	var calls []string
	rest := names
	for ; len(rest) >= 2 && rest[0] == "module"; rest = rest[2:] {
		calls = append(calls, rest[1])
	}
	isResource := len(rest) == 2 && rest[0] != "data" || len(rest) == 3 && rest[0] == "data"
	misplacedKey := slices.ContainsFunc(keyedAfter, func(count int) bool { return count != len(names) && (count > 2*len(calls) || count%2 == 1) })
	if len(rest) > 0 && !isResource || misplacedKey {
		return Address{}, malformed
	}
	if child != "" && (len(calls) == 0 || calls[0] != child) {
		a.Text, calls = "module."+child+"."+a.Text, slices.Insert(calls, 0, child)
	}
	a.Module, a.Resource = strings.Join(calls, "."), strings.Join(rest, ".")
	return a, nil
}

// Instance is the address of a managed resource's instance, as a state spells it.
type Instance struct {
	// Module is like module.a[0].module.b, or empty.
	Module, Type, Name string
	// Key is nil for a resource without count and for_each.
	Key json.RawMessage
}

// Split takes apart an address that Terraform has given.
func Split(text string) (instance Instance, err error) {
	a, err := Parse(text, "")
	if err != nil || !a.Managed() {
		return instance, fmt.Errorf("%.200q is no address of a resource", text)
	}
	steps, _ := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	end := len(text)
	if last, keyed := steps[len(steps)-1].(hcl.TraverseIndex); keyed {
		end = last.SrcRange.Start.Byte
		instance.Key, err = ctyjson.Marshal(last.Key, last.Key.Type())
	}
	instance.Module = strings.TrimSuffix(strings.TrimSuffix(text[:end], a.Resource), ".")
	instance.Type, instance.Name, _ = strings.Cut(a.Resource, ".")
	return instance, err
}

// Managed reports whether it names a resource that is no data source.
func (a Address) Managed() bool { return a.Resource != "" && !strings.HasPrefix(a.Resource, "data.") }

// Contains reports whether an instance is the one named, or belongs to it.
func (a Address) Contains(instance string) bool {
	rest, ok := strings.CutPrefix(instance, a.Text)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Texts returns the Text of each.
func Texts(addresses []Address) (texts []string) {
	for _, a := range addresses {
		texts = append(texts, a.Text)
	}
	return texts
}
