package inputs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/outputs"
)

// valueOfX returns as JSON what a module gets whose one variable, x, has that type.
func valueOfX(d Deployment, module ModuleFiles, declared string) (string, *Secrets, error) {
	d.ID = "app"
	secrets := &Secrets{}
	in, err := Resolve(Config{}, d, secrets)
	if err == nil {
		err = in.UseModule(module)
	}
	if err == nil {
		_, err = in.Declare(map[string]*tfconfig.Variable{"x": {Type: declared}})
	}
	if err != nil {
		return "", secrets, err
	}
	encoded, err := json.Marshal(in.Vars["x"])
	return string(encoded), secrets, err
}

type inner struct{ Inner outputs.Value }

type selfEncoding struct{ value outputs.Value }

func (s selfEncoding) MarshalJSON() ([]byte, error) { return json.Marshal(s.value) }

func TestAnOutputIsItsValueWhereverItIs(t *testing.T) {
	set, err := outputs.Of(map[string]any{"pin": "1234", "big": json.Number("9007199254740993"), "none": nil})
	require.NoError(t, err)
	set = set.MarkSensitive("pin")
	pin, _ := set.Lookup("pin")
	x := func(value any) Deployment { return Deployment{Vars: map[string]any{"x": value}} }
	type tagged struct {
		inner
		Named   *outputs.Value `json:"named"`
		Omitted outputs.Value  `json:",omitzero"`
		Cycle   *tagged        `json:"-"`
	}
	cyclic := &tagged{inner: inner{pin}, Named: &pin}
	cyclic.Cycle = cyclic
	lookalike := map[string]any{"sensitive": true, "type": "string"}
	for want, value := range map[string]any{
		`"1234"`:                          pin,
		`[["1234"],"1234"]`:               []any{[1]outputs.Value{pin}, struct{ outputs.Value }{pin}},
		`{"1":["1234"]}`:                  map[int][]*outputs.Value{1: {&pin}},
		`{"Inner":"1234","named":"1234"}`: cyclic,
		`["1234",{"sensitive":true,"type":"string"}]`:       []any{pin, lookalike},
		`{"big":9007199254740993,"none":null,"pin":"1234"}`: &set,
	} {
		got, secrets, err := valueOfX(x(value), ModuleFiles{}, "")
		require.NoError(t, err, want)
		assert.Equal(t, want, got)
		assert.Equal(t, "(sensitive) 9007199254740993", secrets.Text("1234 9007199254740993"), want)
	}
	assert.JSONEq(t, `"1234"`, string(cyclic.Inner.JSON()), "the caller's value is left alone")

	absent, _ := set.Lookup("typo")
	var withheld outputs.Set
	printed, _ := json.Marshal(set)
	require.NoError(t, json.Unmarshal(printed, &withheld))
	for _, value := range []any{absent, outputs.Value{}, withheld, selfEncoding{pin}, struct{ *inner }{&inner{pin}}} {
		_, _, err := valueOfX(x(value), ModuleFiles{}, "")
		require.ErrorIs(t, err, fault.Invalid, "%T", value)
	}
}

func TestTextAndPrintedOutputsGoByTheDeclaredType(t *testing.T) {
	const refused = ""
	text := func(s string) VarLayer { return VarLayer{Vars: map[string]any{"x": VarText(s)}} }
	data := func(s string) VarLayer { return VarLayer{Data: []byte(s)} }
	const printed = `{"sensitive":true,"type":"string","value":"a"}`
	const printedObject = `{"sensitive":false,"type":["map","string"],"value":{"value":"a"}}`
	const hidden = `{"sensitive":true,"type":"string"}`
	for _, c := range []struct {
		layer          VarLayer
		declared, want string
	}{
		{text(`["a"]`), "", `"[\"a\"]"`},
		{text(`["a"]`), "string", `"[\"a\"]"`},
		{text(`["a"]`), "list(string)", `["a"]`},
		{text(`{a = 1}`), "any", `{"a":1}`},
		{text(`word`), "any", `"word"`},
		{text(`["a",`), "any", refused},
		{text(`word`), "list(string)", refused},
		{data("\ufeffx = 1\r\n"), "", `1`},
		{data(`{"x":` + printed + `}`), "", `"a"`},
		{data(`{"x":` + printed + `}`), "object({ value = string })", printed},
		{data(`x = ` + printed), "", printed},
		{data(`{"x":` + printed + `}`), "map(string)", printed},
		{data(`{"x":` + printed + `,"y":1}`), "string", `"a"`},
		{data(`{"x":` + printed + `,"y":1}`), "any", refused},
		{data(`{"x":` + printedObject + `}`), "object({ value = string })", `{"value":"a"}`},
		{data(`{"x":` + printedObject + `}`), "map(any)", `{"value":"a"}`},
		{data(`{"x":` + printedObject + `}`), "object({ value = any })", refused},
		{data(`{"x":` + hidden + `}`), "object({ value = optional(string) })", refused},
		{data(`{"x":` + hidden + `}`), "object({ sensitive = bool })", hidden},
		{data(`{"exists":false,"resources":[],"outputs":{}}`), "", refused},
		{data(`{"x":{"sensitive":true,"type":"SecureString"}}`), "", `{"sensitive":true,"type":"SecureString"}`},
		{data(`{"x":` + hidden + `}`), "", refused},
		{data(`{"x":{"sensitive":false,"presence":"unknown"}}`), "", refused},
		{data(`{"exists":true,"resources":[],"outputs":{"x":` + printed + `,"y":` + hidden + `}}`), "", `"a"`},
		{data(`{"outputs":{"x":` + hidden + `}}`), "", refused},
		{data(`{"error":{"reason":"Failed","message":"","terminal":false}}`), "", refused},
		{VarLayer{File: "a", Data: []byte("x = 1")}, "", refused},
	} {
		got, _, err := valueOfX(Deployment{VarLayers: []VarLayer{c.layer}}, ModuleFiles{}, c.declared)
		assert.Equal(t, c.want, got, "%s %v as %s", c.layer.Data, c.layer.Vars, c.declared)
		if c.want == refused {
			require.ErrorIs(t, err, fault.Invalid)
		}
	}
}

func TestThePartsOfASecretVarTextAreHidden(t *testing.T) {
	const text = `{first = ["hunter-one"]}`
	for secret, hidden := range map[string]bool{text: true, "another secret": false} {
		_, secrets, err := valueOfX(Deployment{Vars: map[string]any{"x": VarText(text)}, Secrets: []string{secret}}, ModuleFiles{}, "map(list(string))")
		require.NoError(t, err)
		assert.Equal(t, hidden, secrets.Redactor(Given).Holds("hunter-one"))
	}
}

func TestAnEmptyPipeHoldsUpOnlyACallThatNeedsTheModule(t *testing.T) {
	testenv.Unix(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, writer.Close())
	in, err := Resolve(Config{}, Deployment{ID: "app", VarFiles: []string{os.DevNull, fmt.Sprint("/dev/fd/", reader.Fd())}}, &Secrets{})
	require.NoError(t, err)
	require.ErrorContains(t, in.UseModule(ModuleFiles{}), "nothing was written")
	require.NoError(t, in.UseModule(ModuleFiles{StandIn: true}))
}

func TestARelativePathNamesOneFile(t *testing.T) {
	testenv.Unix(t)
	top, err := filepath.EvalSymlinks(testenv.Dir(t, map[string]string{
		"here/both": `x = "here"`, "here/own": `x = "here"`, "outside": `x = "outside"`,
		"package/module/both": `x = "module"`, "package/module/envs/a": `x = "module"`, "package/above": `x = "above"`,
		"package/module/local": `path = "prod.tfstate"`,
	}))
	require.NoError(t, err)
	dir := filepath.Join(top, "package", "module")
	require.NoError(t, os.Symlink("../../outside", filepath.Join(dir, "link")))
	t.Chdir(filepath.Join(top, "here"))
	module := ModuleFiles{
		Dir: dir, Original: dir, Package: filepath.Dir(dir),
		Overlay: fstest.MapFS{"laid": {Data: []byte(`x = "laid"`)}}, Secret: map[string][]byte{"secret": []byte(`x = "hunter2"`)},
	}
	for path, want := range map[string]string{
		"own": `"here"`, "./envs/a": `"module"`, "../above": `"above"`, "laid": `"laid"`, "secret": `"hunter2"`, filepath.Join(top, "here", "both"): `"here"`,
		"both": "both in the module and in the current directory", "link": "neither", "../../outside": "neither", "typo": "neither",
	} {
		got, secrets, err := valueOfX(Deployment{VarFiles: []string{path}}, module, "")
		settings, backendErr := BackendSettings(backend.Config{Data: []byte(`x = "data"`), Files: []string{path}}, module, &Secrets{})
		if want[0] != '"' {
			require.ErrorContains(t, err, want, path)
			require.ErrorContains(t, backendErr, want, path)
			continue
		}
		assert.Equal(t, want, got, path)
		assert.Equal(t, want[1:len(want)-1], settings["x"], path)
		assert.Equal(t, path == "secret", secrets.Text(got) != got, path)
	}
	_, err = BackendSettings(backend.Config{Type: "local", Files: []string{"local"}}, module, &Secrets{})
	require.ErrorContains(t, err, "relative path")

	t.Chdir(dir)
	got, _, err := valueOfX(Deployment{VarFiles: []string{"both"}}, module, "")
	require.NoError(t, err)
	assert.Equal(t, `"module"`, got)
}

func TestASecretFileIsReadHoweverItWasSaved(t *testing.T) {
	inUTF16 := func(ascii string) []byte {
		data := []byte{0xff, 0xfe}
		for _, c := range []byte(ascii) {
			data = append(data, c, 0)
		}
		return data
	}
	given := map[string][]byte{"a.ini": inUTF16("password = hunter-one\r\n"), "a.auto.tfvars": inUTF16(`x = "hunter-two"`), "key": []byte("\ufeffhunter-three")}
	secrets := &Secrets{}
	in, err := Resolve(Config{}, Deployment{ID: "app", SecretFiles: given, CredentialFiles: map[string][]byte{"LOGIN": inUTF16("hunter-four")}}, secrets)
	require.NoError(t, err)
	assert.NotContains(t, secrets.Text("hunter-one hunter-two hunter-three hunter-four"), "hunter")
	assert.Equal(t, `x = "hunter-two"`, string(in.SecretFiles["a.auto.tfvars"]))
	assert.Equal(t, given["a.ini"], in.SecretFiles["a.ini"])
	assert.Equal(t, map[string][]string{"a": {"prod.example"}}, serversIn(map[string][]byte{"a": inUTF16("server: https://prod.example\r\n")}))
}

func TestASecretFileStaysInTheModuleAndIsNotTerraforms(t *testing.T) {
	for _, name := range []string{
		"", ".", "../a", "/a", "a/../b", "a/", `..\a`, ".terraform/a", ".Git/config", "terraform.tfstate", "errored.tfstate", ".terraform.lock.hcl", "a.tf", "child/a.tf.json",
	} {
		require.ErrorIs(t, validateSecretFile(name), fault.Invalid, name)
	}
	for _, name := range []string{".terraformrc", ".git-credentials", "keys/id é.pem", "a.auto.tfvars"} {
		require.NoError(t, validateSecretFile(name))
	}
}

func TestTheValuesOfASecretLayerAreHidden(t *testing.T) {
	module := ModuleFiles{StandIn: true}
	for _, layer := range []VarLayer{{Data: []byte(`x = ["made-up-word"]`)}, {Vars: map[string]any{"x": VarText(`["made-up-word"]`)}}} {
		for _, layer.Secret = range []bool{false, true} {
			got, secrets, err := valueOfX(Deployment{VarLayers: []VarLayer{layer}}, module, "list(string)")
			require.NoError(t, err)
			assert.Equal(t, `["made-up-word"]`, got)
			assert.Equal(t, layer.Secret, secrets.Redactor(Given).Holds("made-up-word"), layer)
		}
	}
}
