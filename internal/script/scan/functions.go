package scan

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// knownFunctions are those of Terraform's functions that commands are commonly
// built with, and that can be had without writing Terraform again.
func knownFunctions(root, goos string) map[string]function.Function {
	return map[string]function.Function{
		"chomp": stdlib.ChompFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"contains": stdlib.ContainsFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc,
		"format": stdlib.FormatFunc, "join": stdlib.JoinFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"length": stdlib.LengthFunc, "lookup": stdlib.LookupFunc, "lower": stdlib.LowerFunc,
		"merge": stdlib.MergeFunc, "split": stdlib.SplitFunc, "substr": stdlib.SubstrFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"toset":  stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),

		"abspath": onText(func(name string) string {
			if !filepath.IsAbs(name) {
				name = filepath.Join(root, name)
			}
			return filepath.ToSlash(name)
		}),
		"basename": onText(func(name string) string { return path.Base(filepath.ToSlash(name)) }),
		// Modules detect Windows by the backslash that dirname("/") gives there.
		"dirname": onText(func(name string) string {
			dir := path.Dir(filepath.ToSlash(name))
			if goos == "windows" {
				return strings.ReplaceAll(dir, "/", `\`)
			}
			return dir
		}),
	}
}

func onText(transform func(string) string) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.StringVal(transform(args[0].AsString())), nil
		},
	})
}

func unknownFunction() function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func([]cty.Value, cty.Type) (cty.Value, error) { return cty.DynamicVal, nil },
	})
}
