package tfvalue_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// The values that files are made of, beside lists and objects of them.
var (
	jsonValues = []string{
		`null`, `true`, `-0.10`, `1E3`, `18446744073709551557`, `0.12345678901234567890123456789`, `""`, `"a\r\n\t\"\\"`, `"e\u0301"`, `"$${a} %%{b}"`,
	}
	onlyInJSON = []string{`"${a}"`, `"\ud83d\ude00\/"`, `{"//": 1, "${k}": 2}`}
	onlyInHCL  = []string{
		"1 / 3", `"${1 + 1}"`, `"\U0001F600"`, `true ? 1 : "a"`, `[for n in [1, 2] : n * 2]`, `{a = 1, a = 2}`, `{1 = 2, ("k") = 3}`, "1 /* a\nb */",
		"<<E\na\n\n b\nE\n", "<<-E\n    a\n\n      b\n    E\n", "<<E\n%{ if true ~}\n a \n%{~ endif }\nE\n", "<<E\nE\n",
	}
)

func randomValue(random *rand.Rand, leaves []string, depth int) string {
	switch random.IntN(2 + depth) {
	case 0:
		return "[\n" + randomValue(random, leaves, depth+2) + ",\n" + randomValue(random, leaves, depth+2) + "]"
	case 1:
		return "{\n\"k\" : " + randomValue(random, leaves, depth+2) + "\n}"
	default:
		return leaves[random.IntN(len(leaves))]
	}
}

// readByTerraform returns the variables that Terraform takes from the files, or its error.
func readByTerraform(t *testing.T, dir string, names, files []string) (string, error) {
	var config strings.Builder
	var references []string
	for _, name := range names {
		fmt.Fprintf(&config, "variable %q {}\n", name)
		references = append(references, name+" = var."+name)
	}
	testenv.WriteFiles(t, dir, map[string]string{"main.tf": config.String()})
	args := []string{"console"}
	for _, file := range files {
		args = append(args, "-var-file="+file)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Terraform(t).Path, args...)
	cmd.Dir = dir
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull}
	cmd.Stdin = strings.NewReader("base64encode(jsonencode({" + strings.Join(references, ", ") + "}))")
	printed, err := cmd.Output()
	if err != nil {
		return "", err
	}
	var document []byte
	require.NoError(t, json.Unmarshal(printed, &document), "%s", printed)
	return string(document), nil
}

func TestWhatIsPassedOnMeansTheSameToTerraformAsTheFilesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(25, 2))
	dir := t.TempDir()
	var names, files []string
	passedOn := map[string]any{}
	for i := range 300 {
		name := fmt.Sprint("v", i)
		file := name + ".tfvars"
		content := "# a comment\n" + name + " = " + randomValue(random, append(onlyInHCL, jsonValues...), 1) + "\n"
		if i%3 == 0 {
			file += ".json"
			content = fmt.Sprintf("{\"//\": 1, \"//\": 2,\n%q: %s}", name, randomValue(random, append(onlyInJSON, jsonValues...), 1))
		}
		if random.IntN(2) == 0 {
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		testenv.WriteFiles(t, dir, map[string]string{file: content})
		values, err := tfvalue.ReadFile(filepath.Join(dir, file))
		require.NoError(t, err, content)
		require.Len(t, values, 1)
		passedOn[name] = values[name]
		names = append(names, name)
		files = append(files, file)
	}
	require.NoError(t, tfvalue.WriteFile(filepath.Join(dir, "all.json"), passedOn))
	want, err := readByTerraform(t, dir, names, files)
	require.NoError(t, err)
	got, err := readByTerraform(t, dir, names, []string{"all.json"})
	require.NoError(t, err)
	assert.Equal(t, strings.Split(want, `,"v`), strings.Split(got, `,"v`))
}

func TestTerraformRefusesANameGivenTwiceToo(t *testing.T) {
	for file, content := range map[string]string{
		"blocks.tfvars": "a {}\na {}\n", "arguments.tfvars": "a = 1\na = 2\n", "outer.json": `{"a": 1, "a": 2}`,
		"inner.json": `{"a": [{"k": 1, "k": 2}]}`, "normalised.json": `{"a": {"\u00e9": 1, "e\u0301": 2}}`,
	} {
		dir := testenv.Dir(t, map[string]string{file: content})
		_, err := tfvalue.ReadFile(filepath.Join(dir, file))
		require.ErrorContains(t, err, "twice")
		_, err = readByTerraform(t, dir, []string{"a"}, []string{file})
		assert.Error(t, err, file)
	}
}
