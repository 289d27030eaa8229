package e2e_test

import (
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

// It types the tutorial's commands into one shell. Each must print the lines below it, and
// fail only if those show an error.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	terraform, bin := testenv.Terraform(t), t.TempDir()
	run(t, ".", nil, "go", "build", "-buildvcs=false", "-o", bin, "../../cmd/tfsafe")
	page, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	var script strings.Builder
	var commands [][]string
	for _, block := range regexp.MustCompile("(?s)```console(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			commands = append(commands, strings.Split(step, "\n"))
			script.WriteString(commands[len(commands)-1][0] + "\necho \"exit status $?\"\n")
		}
	}
	shell := exec.Command("sh", "-c", script.String())
	shell.Dir, shell.Env = t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=" + bin + ":" + filepath.Dir(terraform.Path) + ":" + os.Getenv("PATH")}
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
