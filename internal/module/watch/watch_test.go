package watch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type tree = map[string]string

func requestFor(t *testing.T, dir string) Request {
	modules, err := tfconfig.LoadTree(dir, ".terraform", true)
	require.NoError(t, err)
	given := func(name string) (cty.Value, bool) { return cty.StringVal("01"), name == "given" }
	return Request{
		Request: scan.Request{Modules: modules, Root: dir, Variable: given}, Home: filepath.Join(dir, "home"),
		Position: func(at hcl.Range) string { return fmt.Sprintf("%s line %d", filepath.Base(at.Filename), at.Start.Line) },
	}
}

// watched returns the paths from the module's directory.
func watched(t *testing.T, files tree) (names []string, err error) {
	dir, err := filepath.EvalSymlinks(testenv.Dir(t, files))
	require.NoError(t, err)
	found, err := Of(requestFor(t, dir))
	for _, path := range found {
		names = append(names, filepath.ToSlash(strings.TrimPrefix(path, dir+string(filepath.Separator))))
	}
	return names, err
}

func local(expr string) tree { return tree{"main.tf": "locals {\n  a = " + expr + "\n}\n"} }

func TestSurePathsAreWatched(t *testing.T) {
	for name, c := range map[string]struct {
		files tree
		want  []string
	}{
		"no file":        {local(`[upper("a"), timestamp(), provider::aws::arn_parse("a"), provider::terraform::encode_expr(1), terraform.workspace]`), nil},
		"literals":       {local(`[file("a"), core::filemd5("./b/../c"), fileexists("../d")]`), []string{"../d", "a", "c"}},
		"own directory":  {local(`[file("${path.cwd}/a"), file(abspath("b")), file(join("/", [path.root, "c"]))]`), []string{"a", "b", "c"}},
		"home":           {local(`[file("~/a"), file(pathexpand("~/b"))]`), []string{"home/a", "home/b"}},
		"key and branch": {local(`{ (file("a")) = true ? 1 : [for x in [1] : "%{if x}${file("b")}%{endif}"] }`), []string{"a", "b"}},
		"variables": {tree{"main.tf": `
			variable "given" { type = number }
			variable "none" { default = null }
			locals { a = [file("n${var.given}"), var.none == null ? "" : file(var.none)] }`}, []string{".", "n1"}},
		"children": {tree{
			"main.tf":   "module \"a\" {\n source = \"./m\"\n name = \"x\"\n}\nmodule \"b\" { source = \"./m\" }",
			"m/main.tf": "variable \"name\" { default = \"y\" }\noutput \"o\" { value = file(\"${path.module}/${var.name}\") }",
		}, []string{"m/x", "m/y"}},
		"override": {tree{"main.tf": "locals {\n p = \"old\"\n a = file(local.p)\n}", "override.tofu": `locals { p = "new" }`}, []string{"new"}},
		"templates": {tree{
			"main.tf": `locals { a = [templatefile("t", {}), templatefile("missing", {})] }`,
			"t":       `${templatefile("u", {})} $${plantimestamp()}`, "u": "\ufeff${file(\"v\")}\r\n${templatefile(\"t\", {})}",
		}, []string{"missing", "t", "u", "v"}},
		"provisioner": {tree{"main.tf": `resource "terraform_data" "a" {
			connection { private_key = file("key") }
			provisioner "local-exec" { command = file("run") }
		}`}, []string{"key", "run"}},
		"JSON": {tree{"main.tf.json": `[{"//": "${ not valid", "locals": {"p": "b", "a": {"${file(\"a\")}": ["\u0024{file(local.p)}", 1e999]}}},
			{"import": {"id": "1", "to": "x_y.z[file(\"c\")]"}, "variable": {"v": {"type": "list(string)"}}}]`}, []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			names, err := watched(t, c.files)
			require.NoError(t, err)
			assert.Equal(t, c.want, names)
		})
	}
}

func TestAllElseNeedsAFullPlan(t *testing.T) {
	const unsure = "file reads a path that tfsafe cannot work out"
	main := func(text string) tree { return tree{"main.tf": text} }
	inJSON := func(text string) tree { return tree{"main.tf.json": text} }
	for i, c := range []struct {
		files tree
		want  string
	}{
		{local(`later("a")`), "main.tf line 2: the function later is not known"},
		{local(`module::a::b()`), "the function module::a::b"},
		{local(`provider::terraform::later()`), "the function provider::terraform::later"},
		{local(`terraform.later`), "terraform.later is not known"},
		{local(`file(x_y.z.path)`), unsure},
		{local(`file(self.input)`), unsure},
		{local(`file(["a"]...)`), unsure},
		{local(`file(try("a", "b"))`), unsure},
		{local(`[for path in [{ module = "b" }] : file(path.module)]`), unsure},
		{main("variable \"given\" { sensitive = true }\nlocals { a = file(var.given) }"), unsure},
		{main("variable \"s\" {\n type = set(string)\n default = [\"b\", \"a\"]\n}\nlocals { a = file(join(\"\", var.s)) }"), unsure},
		{main("resource \"x_y\" \"z\" {\n dynamic \"b\" {\n iterator = path\n content { a = file(path.root) }\n}\n}"), unsure},
		{inJSON(`{"resource": {"x_y": {"z": {"dynamic": {"path": {"content": {"a": "${file(path.root)}"}}}}}}}`), unsure},
		{tree{"main.tf": `locals { a = templatefile("t", { path = { module = "b" } }) }`, "t": "\n${file(path.module)}"}, "t line 2: " + unsure},
		{tree{"main.tf": `locals { a = templatefile("t", {}) }`, "t": `${templatefile("u", {})}`, "u": "${plantimestamp()}"}, "u line 1: plantimestamp"},
		{tree{"main.tf": `locals { a = templatefile("t", {}) }`, "t": "${"}, "main.tf line 1: the template is not valid"},
		{tree{"main.tf": `module "m" { source = "./m" }`, "m/a_override.tofu.json": "{\"locals\":\n{\"a\": \"${plantimestamp()}\"}}"}, "a_override.tofu.json line 2: plantimestamp"},
		{main(`data "terraform_remote_state" "a" {}`), "main.tf line 1: terraform_remote_state reads another state"},
		{inJSON(`{"check": {"c": {"data": {"terraform_remote_state": {"a": {}}}}}}`), "terraform_remote_state reads another state"},
		{main(`data "terraform_data" "a" {}`), "terraform_data is not known"},
		{main(`action "later" "a" { provider = terraform }`), "later is not known"},
		{main(`ephemeral "x_y" "z" {}`), "the ephemeral block is opened anew"},
		{tree{"main.tf": "module \"m\" {\n source = \"./m\"\n _ { p = \"b\" }\n}", "m/main.tf": ""}, "line 3: the _ block is not known"},
		{tree{"main.tf.json": `{"module": {"m": {"source": "./m", "_": {"p": "b"}}}}`, "m/main.tf": ""}, "the _ block is not known"},
		{tree{
			"main.tf":     "variable \"p\" {\n type = number\n default = \"01\"\n}\nlocals { a = file(var.p) }",
			"override.tf": `variable "p" { type = string }`,
		}, unsure},
		{main(`later "a" {}`), "the later block is not known"},
		{inJSON(`{"later": {"a": {}}}`), "later is not known"},
		{main("terraform {\n state_store \"a\" {}\n}"), "line 2: the state_store block"},
		{main("terraform {\n encryption {}\n}"), "the encryption block"},
		{main(`terraform { experiments = [a] }`), "experiments is not known"},
		{main("resource \"x_y\" \"z\" {\n lifecycle { later = 1 }\n}"), "line 2: later is not known"},
		{inJSON(`{"data": {"x_y": {"z": {"lifecycle": {"later": {}}}}}}`), "later is not known"},
		{main("resource \"x_y\" \"z\" {\n provisioner \"chef\" {}\n}"), "the provisioner chef"},
		{main("locals { a = uuid() }\nprovider \"x\" { for_each = toset([local.a]) }"), "line 1: uuid may decide a provider's for_each"},
	} {
		_, err := watched(t, c.files)
		assert.ErrorContains(t, err, c.want, "case %d: %v", i, c.files)
	}

	for _, expr := range []string{`pathexpand("~")`, `file("~/a")`} {
		request := requestFor(t, testenv.Dir(t, local(expr)))
		request.Home = ""
		_, err := Of(request)
		assert.ErrorContains(t, err, "HOME is not set")
	}
}

func run(t *testing.T, binary testenv.Binary, dir string, args ...string) []byte {
	cmd := exec.CommandContext(t.Context(), binary.Path, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+filepath.Join(testenv.Dir(t, tree{"rc": ""}), "rc"))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return out
}

func TestEveryFunctionOfEveryBinaryIsClassed(t *testing.T) {
	needFullPlan := []string{"fileset", "plantimestamp", "templatestring"}
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		var listed struct {
			Functions map[string]any `json:"function_signatures"`
		}
		require.NoError(t, json.Unmarshal(run(t, binary, t.TempDir(), "metadata", "functions", "-json"), &listed))
		require.Contains(t, listed.Functions, "plantimestamp")
		for name := range listed.Functions {
			names, err := watched(t, local(name+`("a")`))
			switch plain := strings.TrimPrefix(name, "core::"); {
			case slices.Contains(needFullPlan, plain):
				assert.ErrorContains(t, err, "main.tf line 2: "+plain)
			case strings.Contains(plain, "file"):
				assert.Equal(t, []string{"a"}, names, name)
			default:
				assert.NoError(t, err, "see what %s reads, and put it on a list", name)
			}
		}
	})
}

// The plan fails if Terraform reads other files than these, or calls a function whose result changes.
const readsAndCalls = `
variable "v" {
  default = 1
  validation {
    condition     = var.v == 1 && timestamp() == ""
    error_message = "The clock was read."
  }
}
resource "terraform_data" "a" {
  for_each = { a = timestamp(), b = uuid(), c = bcrypt("a"), d = templatefile("t", {}) }
  lifecycle {
    precondition {
      condition     = sha1(each.value) == sha1("")
      error_message = "A function was called."
    }
    precondition {
      condition     = "${file("../up")}${file("${path.cwd}/../cwd")}${file("missing/../clean")}" == "123"
      error_message = "Other files were read."
    }
  }
}`

func TestTerraformReadsWhatIsWatchedAndNoClock(t *testing.T) {
	testenv.Unix(t)
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		top := testenv.Dir(t, tree{
			"real/root/main.tf": readsAndCalls, "real/root/t": "${uuid()}",
			"real/up": "1", "real/cwd": "2", "real/root/clean": "3", "up": "4", "cwd": "5",
		})
		root := filepath.Join(top, "link")
		require.NoError(t, os.Symlink(filepath.Join("real", "root"), root))
		run(t, binary, root, "plan", "-no-color")

		for pwd, want := range map[string]string{"": "2", root: "5"} {
			request := requestFor(t, root)
			request.PWD = pwd
			files, err := Of(request)
			require.NoError(t, err)
			var contents []string
			for _, path := range files {
				content, err := os.ReadFile(path)
				require.NoError(t, err)
				contents = append(contents, string(content))
			}
			assert.ElementsMatch(t, []string{"1", want, "3", "${uuid()}"}, contents)
		}
	})
}
