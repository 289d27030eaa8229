package outputs_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/outputs"
)

// shape is one type as Terraform's JSON, HCL and Go each write it.
type shape struct {
	json   any
	hcl    string
	gotype reflect.Type
	draw   func() any // a value, as encoding/json with UseNumber gives it
}

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

// text is made of pieces that Terraform's Unicode normalisation leaves alone.
func (g generator) text() string {
	pieces := []string{"a", "Z", ".", "[", `"`, `\`, "\n", "\x00", "\x1b", "${x}", "%{", "<", "é", "😀", "\u202e", " ", "true"}
	var text strings.Builder
	for range g.IntN(5) {
		text.WriteString(pieces[g.IntN(len(pieces))])
	}
	return text.String()
}

func (g generator) shape(depth int) shape {
	switch g.IntN(4 + 5*min(depth, 1)) {
	case 0:
		return shape{"string", "string", reflect.TypeFor[string](), func() any { return g.text() }}
	case 1:
		return shape{"bool", "bool", reflect.TypeFor[bool](), func() any { return g.IntN(2) == 0 }}
	case 2:
		return shape{"number", "number", reflect.TypeFor[int64](), func() any { return json.Number(fmt.Sprint(int64(g.Uint64()) >> g.IntN(64))) }}
	case 3:
		return shape{"number", "number", reflect.TypeFor[json.Number](), func() any { return json.Number(fmt.Sprintf("%d.%d7", g.Uint64(), g.Uint64())) }}
	case 4:
		return g.sequence("list", g.shape(depth-1), 3)
	case 5:
		return g.sequence("set", g.shape(depth-1), 1) // Terraform would reorder more
	case 6:
		element := g.shape(depth - 1)
		return shape{[]any{"map", element.json}, "map(" + element.hcl + ")", reflect.MapOf(reflect.TypeFor[string](), element.gotype), func() any {
			members := object{}
			for range g.IntN(4) {
				members[g.text()] = element.draw()
			}
			return members
		}}
	case 7:
		a, b := g.shape(depth-1), g.shape(depth-1)
		return shape{[]any{"tuple", []any{a.json, b.json}}, "tuple([" + a.hcl + "," + b.hcl + "])", reflect.TypeFor[[2]any](), func() any { return []any{a.draw(), b.draw()} }}
	default:
		a, b := g.shape(depth-1), g.shape(depth-1)
		gotype := reflect.StructOf([]reflect.StructField{
			{Name: "A", Type: a.gotype, Tag: `json:"value"`}, {Name: "B", Type: reflect.PointerTo(b.gotype), Tag: `json:"type"`},
		})
		return shape{[]any{"object", object{"value": a.json, "type": b.json}}, "object({value=" + a.hcl + ",type=" + b.hcl + "})", gotype, func() any {
			return object{"value": a.draw(), "type": []any{b.draw(), nil}[g.IntN(2)]}
		}}
	}
}

func (g generator) sequence(kind string, element shape, most int) shape {
	return shape{[]any{kind, element.json}, kind + "(" + element.hcl + ")", reflect.SliceOf(element.gotype), func() any {
		elements := []any{}
		for range g.IntN(most + 1) {
			elements = append(elements, element.draw())
		}
		return elements
	}}
}

type sample struct {
	shape
	value     any
	sensitive bool
}

func (g generator) samples(count int) map[string]sample {
	samples := map[string]sample{}
	for i := range count {
		shape := g.shape(3)
		samples[fmt.Sprint("v", i)] = sample{shape, shape.draw(), g.IntN(4) == 0}
	}
	return samples
}

func encode(t *testing.T, value any) string {
	data, err := json.MarshalIndent(value, "", "\t")
	require.NoError(t, err)
	return string(data)
}

func checkSamples(t *testing.T, samples map[string]sample, set outputs.Set, secretsWithheld bool) {
	require.Equal(t, len(samples), set.Len())
	require.Equal(t, set, parse(t, string(set.Store())))
	for name, want := range samples {
		got := lookup(t, set, name)
		require.Equal(t, want.sensitive, got.Sensitive(), name)
		require.Equal(t, []any{want.json}, decodeAll(t, got.Type()), name)
		if want.sensitive && secretsWithheld {
			require.Equal(t, outputs.Withheld, got.Presence(), name)
			continue
		}
		require.Equal(t, []any{want.value}, decodeAll(t, got.JSON()), name)
		require.Equal(t, want.value, get[any](t, set, name), name)

		typed := reflect.New(want.gotype).Interface()
		require.NoError(t, got.Decode(typed))
		require.Equal(t, []any{want.value}, decodeAll(t, []byte(encode(t, typed))), name)
	}
}

func rounds(quick, long int) int {
	if testenv.IsLong() {
		return long
	}
	return quick
}

func TestGeneratedValuesRoundTrip(t *testing.T) {
	for seed := range rounds(200, 5000) {
		samples := newGenerator(uint64(seed)).samples(10)
		entries := object{}
		for name, s := range samples {
			entries[name] = object{"type": s.json, "value": s.value, "sensitive": s.sensitive}
		}
		set := parse(t, encode(t, entries))
		checkSamples(t, samples, set, false)
		checkSamples(t, samples, parse(t, encode(t, set.Reveal())), false)
	}
}

func TestEveryFloatRoundTrips(t *testing.T) {
	g := newGenerator(1)
	for range rounds(1000, 100_000) {
		if want := math.Float64frombits(g.Uint64()); !math.IsNaN(want) && !math.IsInf(want, 0) {
			require.Equal(t, want, get[float64](t, holding(t, encode(t, want)), "x"))
		}
	}
}

// terraformIn returns a function that runs binary in a module with no providers.
func terraformIn(t *testing.T, binary testenv.Binary, files map[string]string) func(args ...string) string {
	files["cli.tfrc"] = ""
	dir := testenv.Dir(t, files)
	return func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), binary.Path, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "cli.tfrc"))
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
}

func TestGeneratedValuesThroughTerraform(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		samples := newGenerator(2).samples(rounds(100, 500))
		var module strings.Builder
		vars := object{}
		for name, s := range samples {
			vars[name] = s.value
			fmt.Fprintf(&module, "variable %q { type = %s }\noutput %[1]q {\n value = var.%[1]s\n sensitive = %[3]t\n}\n", name, s.hcl, s.sensitive)
		}
		run := terraformIn(t, binary, map[string]string{"main.tf": module.String(), "terraform.tfvars.json": encode(t, vars)})

		assert.Equal(t, outputs.Unknown, lookup(t, parse(t, run("plan", "-json", "-out=plan")), "v0").Presence())
		checkSamples(t, samples, parse(t, run("show", "-json", "plan")), false)
		checkSamples(t, samples, parse(t, run("apply", "-json", "plan")), true)
		checkSamples(t, samples, parse(t, run("show", "-json")), false)
		checkSamples(t, samples, parse(t, run("state", "pull")), false)
		// As in a CI log, with the same values printed for people first.
		forPeople := strings.ReplaceAll(run("output"), "\x00", "")
		checkSamples(t, samples, parse(t, forPeople+run("output", "-json")), false)
	})
}

func TestNullAndUnknownThroughTerraform(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, binary testenv.Binary) {
		run := terraformIn(t, binary, map[string]string{"main.tf": `
			resource "terraform_data" "a" {}
			output "b" { value = null }
			output "c" { value = { x = null, id = terraform_data.a.id, n = 9007199254740993 } }`})
		run("plan", "-out=plan")
		planned := parse(t, run("show", "-json", "plan"))
		applied := parse(t, run("apply", "-json", "-auto-approve"))
		for path, want := range map[string][2]outputs.Presence{
			"b":    {outputs.Null, outputs.Absent},
			"c":    {outputs.Unknown, outputs.Present},
			"c.x":  {outputs.Null, outputs.Null},
			"c.id": {outputs.Unknown, outputs.Present},
		} {
			assert.Equal(t, want, [2]outputs.Presence{lookup(t, planned, path).Presence(), lookup(t, applied, path).Presence()}, path)
		}
		assert.Equal(t, int64(9007199254740993), get[int64](t, planned, "c.n"))

		_, err := outputs.Parse([]byte(run("destroy", "-json", "-auto-approve")))
		assert.ErrorIs(t, err, outputs.ErrMissing)
	})
}
