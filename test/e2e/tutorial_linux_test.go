package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestTheTutorials(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	run(t, ".", nil, "go", "build", "-buildvcs=false", "-o", bin, "../../cmd/tfsafe")
	read := func(t *testing.T, name string) string {
		page, err := os.ReadFile("../../docs/" + name)
		require.NoError(t, err)
		return string(page)
	}
	t.Run("tutorial", func(t *testing.T) {
		t.Parallel()
		follow(t, read(t, "tutorial.md"), bin, testenv.Terraform(t))
	})
	t.Run("stacks", func(t *testing.T) {
		t.Parallel()
		mirror := t.TempDir()
		publishRandom(t, mirror, "3.6.0")
		publishRandom(t, mirror, "3.7.0")
		home := testenv.Dir(t, map[string]string{"cli.tfrc": fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}", mirror)})
		testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
			page := strings.Replace(read(t, "stacks.md"), " --backend ", " --offline --product "+binary.Product+" --backend ", 1)
			follow(t, page, bin, binary, "TF_CLI_CONFIG_FILE="+filepath.Join(home, "cli.tfrc"))
		})
	})
}

// follow types a page's commands into one shell, which finds tfsafe in bin. Each must print the
// lines below it, and fail only if those show an error.
func follow(t *testing.T, page, bin string, terraform testenv.Binary, env ...string) {
	var script strings.Builder
	var commands [][]string
	for _, block := range regexp.MustCompile("(?s)```console(.*?)\n```").FindAllStringSubmatch(page, -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			commands = append(commands, strings.Split(step, "\n"))
			script.WriteString(commands[len(commands)-1][0] + "\necho \"exit status $?\"\n")
		}
	}
	shell := exec.Command("sh", "-c", script.String())
	shell.Dir, shell.Env = t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=" + bin + ":" + filepath.Dir(terraform.Path) + ":" + os.Getenv("PATH")}
	shell.Env = append(shell.Env, env...)
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)

	results := regexp.MustCompile(`(?s)(.*?)exit status (\d+)\n`).FindAllStringSubmatch(string(output), -1)
	require.NotEmpty(t, commands)
	require.Len(t, results, len(commands))
	for i, lines := range commands {
		for _, want := range lines[1:] {
			assert.Regexp(t, `(?m)^ *`+strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".+"), results[i][1], lines[0])
		}
		assert.Equal(t, len(lines) > 1 && strings.HasPrefix(lines[1], "tfsafe: "), results[i][2] != "0", "%s\n%s", lines[0], results[i][1])
	}
}
