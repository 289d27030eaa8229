package install_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type files = map[string]string

func requires(constraints string) string {
	return `terraform { required_version = "` + constraints + `" }`
}

// resolve runs on the module "m" among the files.
func (w *world) resolve(tree files) (install.Resolution, error) {
	root := testenv.Dir(w.t, files{"m/main.tf": ""})
	testenv.WriteFiles(w.t, root, tree)
	cfg := w.cfg
	cfg.Version = ""
	return install.ResolveVersion(w.t.Context(), w.dir, filepath.Join(root, "m"), cfg)
}

func TestVersionFilesAsSaved(t *testing.T) {
	w := newWorld(t)
	t.Setenv("PATH", t.TempDir())
	for _, tree := range []files{
		{"m/.terraform-version": "1.9.8"},
		{"m/.terraform-version": "v1.9.8\r\n"},
		{"m/.terraform-version": "\ufeff 1.9.8 \n\n"},
		{"m/.terraform-version": "\xff\xfe1\x00.\x009\x00.\x008\x00\r\x00\n\x00"},
		{"m/.terraform-version": "\"1.9.8\" \r\n"},
		{"m/.terraform-version": "# pinned\r1.9.8 # for now\r"},
		{".terraform-version": "1.9.8", "m/.tool-versions": "golang 1.26.0\nopentofu 1.10.0\n"},
		{".terraform-version": "1.5.7", "m/.tool-versions": "terraform-docs 0.20.0\r\n# terraform 1.0.0\r\nterraform\t1.9.8 1.5.7 # why\r\n"},
		{"m/.terraform-version": "1.9.8", "m/.tool-versions": "terraform 1.5.7", "m/.opentofu-version": "1.10.0"},
		{"m/.terraform-version": "min-required", "m/a.tf": requires(">= 1.5"), "m/b.tf": requires("~> 1.9.8")},
		{"m/a.tf": requires("1.9.8")},
		{"m/a.tf": requires("1.5.7"), "m/override.tf": requires("> 1.6, <= 1.9.8")},
	} {
		got, err := w.resolve(tree)
		require.NoError(t, err, "%q", tree)
		assert.Equal(t, "1.9.8", got.Version, "%q", tree)
	}
	w.cfg.Product = install.OpenTofu
	for _, tree := range []files{
		{"m/.terraform-version": "1.9.8", "m/.opentofu-version": "1.10.0"},
		{".tool-versions": "terraform 1.9.8\nopentofu 1.10.0"},
	} {
		got, err := w.resolve(tree)
		require.NoError(t, err)
		assert.Equal(t, "1.10.0", got.Version)
	}
	assert.Empty(t, w.requests())
	assert.NoDirExists(t, w.dir)
}

func TestOpenTofuHeedsOnlyItsOwnConstraintsFromVersion112(t *testing.T) {
	w := newWorld(t)
	w.cfg.Product = install.OpenTofu
	t.Setenv("PATH", t.TempDir())
	const language = "language {\n compatible_with { opentofu = \">= 1.12.2\" }\n}"
	for _, test := range []struct {
		version, file, text string
		suits               bool
	}{
		{"1.11.5", "a.tf", requires("~> 1.14.0"), false},
		{"1.12.0", "a.tf", requires("~> 1.14.0"), true},
		{"1.12.0", "a.tofu", requires("~> 1.14.0"), false},
		{"1.12.0", "a.tofu.json", `{"terraform": {"required_version": "< 1.12"}}`, false},
		{"1.11.5", "a.tf", language, false},
		{"1.12.0", "a.tf", language, false},
		{"1.12.2", "a.tf", language, true},
	} {
		_, err := w.resolve(files{"m/.opentofu-version": test.version, "m/" + test.file: test.text})
		if test.suits {
			assert.NoError(t, err, test)
		} else {
			assert.ErrorIs(t, err, install.ErrVersionMismatch, test)
		}
	}
	got, err := w.resolve(files{"m/a.tf": language})
	require.NoError(t, err)
	assert.Equal(t, "1.12.2", got.Version)
}

func TestAnUnreadableVersionIsNeverLatest(t *testing.T) {
	w := newWorld(t)
	t.Setenv("PATH", t.TempDir())
	for _, text := range []string{"", "# nothing", "latest", "latest:^1.9", "latest-allowed", "1.9", "1.9.8\n1.5.7", "min-required", "\x00\x01\xff", "../1.9.8"} {
		_, err := w.resolve(files{"m/.terraform-version": text})
		requireFault(t, err, install.ErrInvalid, ".terraform-version")
	}
	for phrase, tree := range map[string]files{
		".terraform-version":     {"m/.terraform-version/x": ""},
		"without a version":      {".tool-versions": "terraform"},
		`says "ref:main"`:        {".tool-versions": "terraform ref:main"},
		`"newest" in`:            {"m/a.tf": requires("newest")},
		"a.tf":                   {"m/a.tf": "terraform {"},
		"nor the default 1.14.9": {"m/a.tf": requires("> 1.90")},
	} {
		_, err := w.resolve(tree)
		requireFault(t, err, install.ErrInvalid, phrase)
	}
	_, err := w.resolve(files{"m/.terraform-version": "1.5.7", "m/a.tf": requires(">= 1.9")})
	requireFault(t, err, install.ErrVersionMismatch, "1.5.7", ".terraform-version", ">= 1.9")
}

func TestResolvingWithoutAFile(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.releases.Add("terraform", "1.9.8", stubBinary("Terraform", "1.9.8")))
	w.cfg.Version = "1.9.8"
	w.binary()
	onPath := writeFile(t, filepath.Join(t.TempDir(), releaseserver.Executable("terraform")), stubBinary("Terraform", "1.12.0"), 0o755)
	t.Setenv("PATH", filepath.Dir(onPath))
	expect := func(tree files, version, from, why string) {
		t.Helper()
		got, err := w.resolve(tree)
		require.NoError(t, err)
		assert.Equal(t, install.Resolution{Version: version, From: from, Why: got.Why}, got)
		assert.Contains(t, got.Why, why)
	}
	expect(nil, "1.9.8", "", "already installed")
	expect(files{"m/a.tf": requires(">= 1.10")}, "1.12.0", onPath, "PATH")
	expect(files{".tool-versions": "terraform system"}, "1.12.0", onPath, "PATH")
	expect(files{"m/a.tf": requires(">= 1.13")}, "1.14.9", "", "built-in")
	assert.Contains(t, w.said(install.Fallback), "which is Terraform 1.12.0")
	expect(files{"m/a.tf": requires("~> 1.15")}, "1.15.0", "", "required_version")

	w.cfg.From = onPath
	expect(nil, "1.12.0", onPath, "the version of")
	expect(files{"m/.terraform-version": "1.5.7"}, "1.5.7", onPath, ".terraform-version")
	require.NoError(t, os.Truncate(onPath, 0))
	_, err := w.resolve(nil)
	requireFault(t, err, install.ErrCorruptBinary, "is empty")
}
