package e2e_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/registryserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const installModule = `
variable "command" { default = "true" }
resource "random_id" "a" { byte_length = 4 }
resource "null_resource" "b" {
  provisioner "local-exec" { command = var.command }
}
output "hex" { value = random_id.a.hex }
`

// installSites serves the real Terraform and providers to the real command.
type installSites struct {
	t        *testing.T
	releases *releaseserver.Server
	registry *registryserver.Server
	version  string
	// home, which any user can read, has the command, its settings and the module.
	home string
}

func newInstallSites(t *testing.T) *installSites {
	terraform, mirror := testenv.Terraform(t), testenv.Mirror(t)
	s := &installSites{t: t, version: terraform.Version}
	var err error
	s.releases, err = releaseserver.New()
	require.NoError(t, err)
	t.Cleanup(s.releases.Close)
	require.NoError(t, s.releases.AddFile(terraform.Product, terraform.Version, terraform.Path))
	s.registry, err = registryserver.New()
	require.NoError(t, err)
	t.Cleanup(s.registry.Close)
	for _, name := range []string{"random", "null"} {
		_, err := s.registry.AddFrom(mirror, "registry.terraform.io/hashicorp/"+name)
		require.NoError(t, err)
	}

	s.home, err = os.MkdirTemp("", "home")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(s.home)) })
	require.NoError(t, os.Chmod(s.home, 0o755))
	testenv.WriteFiles(t, s.home, map[string]string{
		"module/main.tf": installModule, "key.asc": s.releases.Key, "cli.tfrc": s.registry.CLIConfig(), "ca.pem": string(s.registry.CertificatePEM()),
	})
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(s.home, "tfsafe"), "../../cmd/tfsafe").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return s
}

func (s *installSites) command(verb, dir string, args ...string) *exec.Cmd {
	args = append([]string{verb, "./module", "--dir", dir, "--version", s.version, "--mirror", s.releases.URL, "--key", "key.asc"}, args...)
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.home, "tfsafe"), args...)
	cmd.Dir, cmd.Env = s.home, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.home,
		"TF_CLI_CONFIG_FILE=" + filepath.Join(s.home, "cli.tfrc"), "SSL_CERT_FILE=" + filepath.Join(s.home, "ca.pem"),
	}
	return cmd
}

func (s *installSites) succeeds(cmd *exec.Cmd) string {
	output, err := cmd.CombinedOutput()
	assert.NoError(s.t, err, "%s", output)
	return string(output)
}

func (s *installSites) requests() []string {
	return append(s.releases.Requests(), s.registry.Requests()...)
}

func TestSixteenProcessesOnAColdDir(t *testing.T) {
	s, rounds := newInstallSites(t), 1
	if testenv.IsLong() {
		rounds = 10
	}
	for round := 1; round <= rounds; round++ {
		dir, gate := filepath.Join(s.home, "data"), filepath.Join(t.TempDir(), "gate")
		deploy := func(id int, args ...string) {
			output := s.succeeds(s.command("deploy", dir, append(args, "--yes", "--json", "--in-place=false", "--id", fmt.Sprint("d", id))...))
			assert.Regexp(t, `"value": ?"[0-9a-f]{8}"`, output)
		}
		// One apply keeps its providers running until all the others are done.
		var slow, others sync.WaitGroup
		slow.Go(func() {
			deploy(0, "--env", "GATE="+gate, "--var", `command=touch "$GATE.reached"; until [ -e "$GATE" ]; do sleep 0.2; done`)
		})
		for id := 1; id < 16; id++ {
			others.Go(func() { deploy(id) })
		}
		others.Wait()
		assert.Eventually(t, func() bool { return pkgstore.StampOf(gate+".reached") != pkgstore.Stamp{} }, 3*time.Minute, 20*time.Millisecond)
		pruned, err := install.Prune(t.Context(), dir, install.PruneOptions{})
		assert.NoError(t, err)
		assert.Empty(t, pruned, "the running deployment holds everything")
		require.NoError(t, os.WriteFile(gate, nil, 0o600))
		slow.Wait()

		// Each process may ask which versions there are. Only one fetches anything.
		counts := map[string]int{}
		for _, path := range s.requests() {
			if !strings.HasSuffix(path, "/versions") {
				counts[path]++
			}
		}
		assert.Len(t, counts, 3*4)
		for path, count := range counts {
			assert.Equal(t, round, count, path)
		}
		require.NoError(t, os.RemoveAll(dir))
	}
}

func TestAnOfflineControllerDeploysWhatInstallStored(t *testing.T) {
	s := newInstallSites(t)
	dir := filepath.Join(s.home, "volume")
	require.NoError(t, os.Mkdir(dir, 0o777))
	require.NoError(t, os.Chmod(dir, 0o777)) // as an emptyDir is

	initContainer := s.command("install", dir)
	initContainer.Path, initContainer.Args = "/bin/sh", append([]string{"sh", "-c", `umask 077 && exec "$0" "$@"`}, initContainer.Args...)
	s.succeeds(initContainer)
	requests := len(s.requests())

	stores := func(visit func(path string, mode fs.FileMode)) {
		for _, store := range []string{"bin", "providers"} {
			require.NoError(t, filepath.Walk(filepath.Join(dir, store), func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					visit(path, info.Mode())
				}
				return err
			}))
		}
	}
	stamps := func() (all []string) {
		stores(func(path string, _ fs.FileMode) {
			if !strings.HasSuffix(path, ".use") { // their owner can still date them
				all = append(all, fmt.Sprint(path, pkgstore.StampOf(path)))
			}
		})
		return all
	}
	stores(func(path string, mode fs.FileMode) { require.NoError(t, os.Chmod(path, mode&^0o222)) })
	defer stores(func(path string, mode fs.FileMode) { assert.NoError(t, os.Chmod(path, mode|0o200)) })
	before := stamps()

	controller := func(verb string, args ...string) string {
		cmd := s.command(verb, dir, append(args, "--offline")...)
		if os.Getuid() == 0 { // only root can become another user
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return s.succeeds(cmd)
	}
	controller("check")
	assert.Regexp(t, `"value": ?"[0-9a-f]{8}"`, controller("deploy", "--yes", "--json"))
	controller("destroy", "--yes")
	assert.Len(t, s.requests(), requests)
	assert.Equal(t, before, stamps())
}

func TestADeploymentOutlivesDamageToItsProvider(t *testing.T) {
	t.Parallel()
	mirror := testenv.Mirror(t)
	e := et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
		require.NoError(t, os.Remove(filepath.Join(c.Dir, "providers"))) // a store of its own, to damage
		c.Install.ProviderMirrors = []string{mirror}
	})
	d := et.Inline(`resource "random_id" "a" { byte_length = 4 }`)
	e.MustDeploy(t, d)
	paths, err := filepath.Glob(filepath.Join(e.Config.Dir, "providers", "*", "*", "random", "*", "*", "terraform-provider-*"))
	require.NoError(t, err)
	require.Len(t, paths, 1)

	require.NoError(t, os.Truncate(paths[0], 1<<20))
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
	assert.Contains(t, e.Notices(), "is cut short")

	// A failing disk changes no timestamp, so only the failure to start shows it.
	require.NoError(t, os.WriteFile(paths[0], make([]byte, pkgstore.StampOf(paths[0]).Size), 0o755))
	var marker pkgstore.Marker
	text, err := os.ReadFile(filepath.Dir(paths[0]) + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &marker))
	marker.Stamps[marker.Executable] = pkgstore.StampOf(paths[0])
	text, err = json.Marshal(marker)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Dir(paths[0])+".json", text, 0o644))
	assert.False(t, e.MustDeploy(t, d).Plan.HasChanges())
	assert.Contains(t, e.Notices(), "is filled with zeros")
}
