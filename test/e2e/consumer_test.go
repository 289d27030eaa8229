package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
)

const modulePath = "github.com/tfsafe/tfsafe"

// It uses the last commit, and takes all other modules from Go's own cache.
func TestAProgramOutsideTheCheckout(t *testing.T) {
	testenv.Long(t)
	terraform, repo := testenv.Terraform(t), t.TempDir()
	testgit.Run(t, "../..", "clone", "--quiet", ".", repo)
	cache := run(t, ".", nil, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		assert.NoError(t, os.RemoveAll(filepath.Join(cache, modulePath, "..")))
		assert.NoError(t, os.RemoveAll(filepath.Join(cache, "cache", "download", modulePath, "..")))
	})
	others := "file://" + filepath.Join(cache, "cache", "download")
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(repo, name))
		require.NoError(t, err)
		return string(data)
	}

	for way, publish := range map[string]func(version string) []string{
		"git": func(version string) []string {
			testgit.Run(t, repo, "tag", version)
			return []string{
				"GOPROXY=" + others, "GONOPROXY=" + modulePath, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
				"GIT_CONFIG_KEY_0=url.file://" + repo + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
			}
		},
		"zip": func(version string) []string {
			var archive bytes.Buffer
			require.NoError(t, zip.CreateFromVCS(&archive, module.Version{Path: modulePath, Version: version}, repo, "HEAD", ""))
			prefix := modulePath + "/@v/"
			return []string{"GOPROXY=file://" + testenv.Dir(t, map[string]string{
				prefix + "list": version, prefix + version + ".info": `{"Version": "` + version + `"}`,
				prefix + version + ".mod": read("go.mod"), prefix + version + ".zip": archive.String(),
			}) + "," + others}
		},
	} {
		version := fmt.Sprintf("v0.0.%d-%s", time.Now().Unix(), way)
		dir := testenv.Dir(t, map[string]string{
			"go.mod": "module example.com/user\n", "main.go": read("examples/quickstart/main.go"), "examples/hello/main.tf": read("examples/hello/main.tf"),
		})
		env := append(publish(version), "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOBIN="+dir)
		run(t, dir, env, "go", "install", modulePath+"/cmd/tfsafe@"+version)
		run(t, dir, env, "./tfsafe", "install", "--dir", "data", "--offline", "--from", terraform.Path)
		run(t, dir, env, "go", "get", modulePath+"@"+version)
		assert.Equal(t, "Hello, Go! <nil>", run(t, dir, env, "go", "run", "."), way)
	}
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s %s: %s", program, args, &stderr)
	return strings.TrimSpace(string(stdout))
}
