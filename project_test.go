package tfsafe_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tfsafe/tfsafe"

// dependencies lists what a package needs beyond the standard library.
func dependencies(t *testing.T, pkg string) []string {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./"+pkg).Output()
	require.NoError(t, err)
	return slices.DeleteFunc(strings.Fields(string(output)), func(path string) bool { return path == module+"/"+pkg })
}

func TestPackagesDependOnlyDownwards(t *testing.T) {
	for pkg, rule := range map[string]struct {
		public   []string
		standard bool
	}{
		"backend": {standard: true}, "outputs": {standard: true}, "install": {}, "platform": {},
		"exec": {public: []string{"backend", "outputs"}},
	} {
		for _, path := range dependencies(t, pkg) {
			own, ours := strings.CutPrefix(path+"/", module+"/")
			switch {
			case !ours:
				assert.False(t, rule.standard, "%s imports %s", pkg, path)
				assert.NotContains(t, path, "grpc", pkg)
			case !strings.HasPrefix(own, "internal/"):
				assert.Contains(t, rule.public, strings.TrimSuffix(own, "/"), "%s imports %s", pkg, path)
			}
		}
	}
}

func TestNoTestLibraryReachesUsers(t *testing.T) {
	for _, path := range dependencies(t, "tfsafetest") {
		assert.NotRegexp(t, "testify|plugin-framework|internal/testing/", path)
	}
}

func TestTheModuleStaysLight(t *testing.T) {
	goMod, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^replace|k8s\.io|aws-sdk|azure-sdk|cloud\.google\.com`, string(goMod))
}

func TestTheReadmeShowsTheProgramThatIsCompiled(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	program, err := os.ReadFile("examples/quickstart/main.go")
	require.NoError(t, err)
	assert.Contains(t, string(readme), string(program[strings.Index(string(program), "func main"):]))
}
