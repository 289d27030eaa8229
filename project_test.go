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

// goList returns the lines that "go list" prints. It fails the test for a package
// that does not exist, so that a move cannot switch a check off.
func goList(t *testing.T, args ...string) []string {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	require.NotContains(t, stderr.String(), "matched no packages")
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' || r == '\r' })
}

// dependencies lists what a package needs beyond the standard library.
func dependencies(t *testing.T, pkg string) []string {
	paths := goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./"+pkg)
	return slices.DeleteFunc(paths, func(path string) bool { return path == module+"/"+pkg })
}

func TestPackagesDependOnlyDownwards(t *testing.T) {
	grpc := goList(t, "google.golang.org/grpc")[0]
	for pkg, rule := range map[string]struct {
		public []string
		// foreign matches the packages of other modules that may be used. Empty is all.
		foreign string
	}{
		"backend": {foreign: "^$"}, "outputs": {foreign: `^golang\.org/x/text/`}, "install": {}, "platform": {},
		"exec": {public: []string{"backend", "outputs"}},
	} {
		goList(t, append([]string{"./" + pkg}, inModule(rule.public)...)...)
		for _, path := range dependencies(t, pkg) {
			own, ours := strings.CutPrefix(path+"/", module+"/")
			switch {
			case !ours:
				assert.Regexp(t, rule.foreign, path, "%s imports it", pkg)
				assert.NotContains(t, path, grpc, pkg)
			case !strings.HasPrefix(own, "internal/"):
				assert.Contains(t, rule.public, strings.TrimSuffix(own, "/"), "%s imports %s", pkg, path)
			}
		}
	}
}

func inModule(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, module+"/"+name)
	}
	return paths
}

func TestNoInternalPackageImportsTheRoot(t *testing.T) {
	helpers := goList(t, "./internal/testing/...")
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./internal/...") {
		if paths := strings.Fields(line); !slices.Contains(helpers, paths[0]) {
			assert.False(t, slices.Contains(paths, module), "%s depends on the root package", paths[0])
		}
	}
}

func TestNothingBelowTheEngineImportsIt(t *testing.T) {
	engine := goList(t, "./internal/engine")[0]
	parts := goList(t, "./internal/engine/...")
	helpers := goList(t, "./internal/testing/...")
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./internal/...", "./exec", "./install") {
		paths := strings.Fields(line)
		for _, dependency := range paths[1:] {
			forbidden := dependency == engine || slices.Contains(parts, dependency) && !slices.Contains(parts, paths[0])
			assert.False(t, forbidden && !slices.Contains(helpers, paths[0]), "%s depends on %s", paths[0], dependency)
		}
	}
}

func TestNoTestLibraryReachesUsers(t *testing.T) {
	forTests := goList(t, "./internal/testing/...", "github.com/stretchr/testify/assert",
		"github.com/hashicorp/terraform-plugin-framework/provider")
	for _, path := range slices.Concat(dependencies(t, "tfsafetest"), dependencies(t, "cmd/tfsafe")) {
		assert.False(t, slices.Contains(forTests, path), "users would depend on %s", path)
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
