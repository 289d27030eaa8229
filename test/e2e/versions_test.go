//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestAVariableChoosesAChild(t *testing.T) {
	t.Parallel()
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		if !binary.Features().ConstVariables {
			t.Skip("its sources are constants")
		}
		declaration := map[string]string{"terraform": `variable "size" { const = true }`, "opentofu": `variable "size" {}`}[binary.Product]
		e := et.New(t, binary)
		d, _ := onGitLab(t)
		d.Files, d.Vars, d.Diff = nil, map[string]any{"size": "small"}, true
		d.Source = testenv.Dir(t, map[string]string{
			"main.tf": declaration + "\nmodule \"m\" { source = \"./${var.size}\" }", "small/main.tf": oneResource,
		})
		assert.Equal(t, []string{"create module.m.terraform_data.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
		moved, err := e.Move(t.Context(), d, tfsafe.Destination{Backend: backend.Local("")})
		require.NoError(t, err)
		assert.Len(t, moved.Resources, 1)
	})
}

func TestAnApplyGetsThePassphraseThatItsPlanHad(t *testing.T) {
	t.Parallel()
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		if !binary.Features().OpenTofu {
			t.Skip("it encrypts no state")
		}
		e, d := et.New(t, binary), et.Inline("")
		d.Files, d.Vars = nil, map[string]any{"passphrase": "a long enough passphrase"}
		d.Source = testenv.Dir(t, map[string]string{"main.tf": encryptedModule, "zzzz.auto.tfvars": `passphrase = "the one that is overridden"`})
		e.MustDeploy(t, d)
		assert.False(t, e.MustObserve(t, d).Plan.HasChanges())
	})
}

func TestAnImportIntoAChildWithItsOwnProvider(t *testing.T) {
	t.Parallel()
	random := filepath.Join(testenv.Mirror(t), "registry.terraform.io", "hashicorp", "random")
	mirror := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(mirror, "example.test", "acme", "random"), os.DirFS(random)))
	testenv.AllBinaries(t, func(t *testing.T, binary testenv.Binary) {
		e := et.New(t, binary, func(c *tfsafe.Config) { c.Install.ProviderMirrors = append(c.Install.ProviderMirrors, mirror) })
		d := et.Inline("")
		d.Files, d.Source = nil, testenv.Dir(t, map[string]string{
			"main.tf": `
				module "m" { source = "./child" }
				import {
				  to = module.m.random_id.a
				  id = "AQIDBA"
				}`,
			"child/main.tf": `
				terraform {
				  required_providers {
				    random = { source = "example.test/acme/random" }
				  }
				}
				resource "random_id" "a" { byte_length = 4 }`,
		})
		assert.Equal(t, []string{"import module.m.random_id.a"}, et.Actions(e.MustDeploy(t, d).Plan.Changes))
	})
}
