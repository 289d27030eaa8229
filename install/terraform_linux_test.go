package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// The real products are the judges of the test server, of the choice of
// version, and of how their lock files and mirrors are read.
func TestAgreementWithTheProducts(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, b testenv.Binary) {
		w := newWorld(t)
		var err error
		w.registry.Signer, err = testsite.NewSigner(&packet.Config{RSABits: 2048})
		require.NoError(t, err)
		w.cfg.Product = install.Product(b.Product)
		w.offer("1.0.0", "1.10.0", "1.11.0-beta1", "2.0.0")
		const constraints = "~> 1, >= 1.2.0-alpha"
		module := testenv.Dir(t, files{
			"ca.pem":  string(w.registry.CertificatePEM()),
			"main.tf": "terraform {\n required_providers {\n widget = { source = \"acme/widget\", version = \"" + constraints + "\" }\n }\n}\n",
		})
		run := func(cliConfig string, args ...string) {
			cmd := exec.CommandContext(t.Context(), b.Path, args...)
			cmd.Dir, cmd.Env = module, []string{
				"CHECKPOINT_DISABLE=1", "HOME=" + module, "PATH=" + os.Getenv("PATH"),
				"TF_CLI_CONFIG_FILE=" + cliConfig, "SSL_CERT_FILE=" + filepath.Join(module, "ca.pem"),
			}
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
		run(w.cfg.CLIConfig, "init")
		req := install.ProviderRequest{Required: map[string]string{"acme/widget": constraints}}
		p := w.provider(req)
		assert.Equal(t, "1.10.0", p.Version)
		req.LockFile = filepath.Join(module, ".terraform.lock.hcl")
		assert.Contains(t, string(readFile(t, req.LockFile)), p.Hash)

		run(w.cfg.CLIConfig, "providers", "mirror", "packed")
		store := filepath.Join(w.dir, "providers")
		for _, mirror := range []string{"packed", ".terraform/providers"} {
			w.dir, w.cfg.ProviderMirrors = t.TempDir(), []string{filepath.Join(module, mirror)}
			assert.Equal(t, p.Hash, w.provider(req).Hash)
		}

		require.NoError(t, os.RemoveAll(filepath.Join(module, ".terraform")))
		run(w.cfg.CLIConfig, "init", "-plugin-dir", store, "-lockfile=readonly")
	})
}
