package install_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/registryserver"
	"github.com/tfsafe/tfsafe/internal/testing/stubprogram"
)

const tofuWidget = "registry.opentofu.org/acme/widget"

var widgetPaths = registryserver.PathsOf(widget, "1.0.0")

func hashDir(t *testing.T, dir string) string {
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	require.NoError(t, err)
	return hash
}

func hashOf(t *testing.T, address, version string, content []byte) string {
	return hashDir(t, filepath.Dir(writeFile(t, unpackedPath(t.TempDir(), address, version), content, 0o755)))
}

func (w *world) zh() string { return "zh:" + testsite.SHA256(w.registry.File(widgetPaths.Archive)) }

// unpackedMirror makes a directory with version 1.0.0 the world's only source.
func (w *world) unpackedMirror(content []byte) (executable string) {
	w.cfg.ProviderMirrors = []string{w.t.TempDir()}
	return writeFile(w.t, unpackedPath(w.cfg.ProviderMirrors[0], widget, "1.0.0"), content, 0o755)
}

func TestChoosingAVersion(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	w.offer("1.2.0", "1.10.0", "2.0.0", "2.1.0-beta1")
	for constraints, want := range map[string]string{
		"": "2.0.0", "~> 1.0": "1.10.0", "~> 1": "1.10.0", "~> 1.2.0": "1.2.0", "1.2": "1.2.0",
		">= 1.0, < 2.0, != 1.10.0": "1.2.0", ">= 2.0.0-alpha": "2.0.0", "2.1.0-beta1": "2.1.0-beta1", ">= 1, = 2.1.0-beta1": "2.1.0-beta1",
	} {
		assert.Equal(t, want, w.provider(needs(constraints)).Version, constraints)
	}
	assert.Contains(t, w.said(install.Resolved), widget+" 2.0.0: chosen as the newest")
	requireFault(t, w.providerError(needs(">= 2.1.0-beta1")), install.ErrNotReady, `meets ">= 2.1.0-beta1"`, "1.0.0 to 2.1.0-beta1")

	req := prefers("1.2.0")
	assert.Equal(t, "1.2.0", w.provider(req).Version)
	req.LockFile = lockFile(t, widget, "1.0.0")
	assert.Equal(t, "1.0.0", w.provider(req).Version)
	req.Required[widget] = "> 1.2.0"
	requireFault(t, w.providerError(req), install.ErrInvalid, "locked to 1.0.0", "needs > 1.2.0", "upgrade")
	req.LockFile = filepath.Join(t.TempDir(), "absent")
	assert.Equal(t, "2.0.0", w.provider(req).Version, "the preferred version no longer meets the constraints")

	req = prefers("1.2.0")
	req.Upgrade = true
	assert.Equal(t, "2.0.0", w.provider(req).Version)
	req.LockFile = lockFile(t, widget, "1.0.0")
	requireFault(t, w.providerError(req), install.ErrInvalid, "cannot be upgraded to 2.0.0", "locks it to 1.0.0", "init -upgrade")
	req.LockFile = lockFile(t, widget, "2.0.0")
	assert.Equal(t, "2.0.0", w.provider(req).Version, "an upgrade that stays within the lock file")

	req = needs("")
	req.Preferred = map[string]string{"registry.opentofu.org/acme/widget": "1.2.0"}
	assert.Equal(t, "1.2.0", w.provider(req).Version, "the other product's version")

	requireFault(t, w.providerError(prefers("0.1.0")), install.ErrNotReady, "0.1.0", "no source has it", "ask for an upgrade")
	requireFault(t, w.providerError(locked(t, "0.1.0")), install.ErrNotReady, "0.1.0", "no source has it")
	assert.Equal(t, 5, w.downloads(), "one for each version")
}

func TestStoredProvidersNeedNoSource(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	p := w.provider(needs(""))
	assert.Equal(t, hashDir(t, p.Dir), p.Hash)
	w.offer("2.0.0")
	requests := len(w.requests())
	assert.Equal(t, p, w.provider(prefers("1.0.0")))
	assert.Equal(t, p, w.provider(locked(t, "1.0.0", p.Hash)))
	assert.Equal(t, p, w.provider(locked(t, "1.0.0", "h1:another/platform=", w.zh())))
	checked, err := w.installer().CheckProviders(t.Context(), needs(""))
	require.NoError(t, err)
	assert.Equal(t, []install.Provider{p}, checked)
	w.cfg.Offline = true
	assert.Equal(t, p, w.provider(needs("")))
	assert.Len(t, w.requests(), requests)

	w.cfg.Offline = false
	w.registry.Intercept(func(rw http.ResponseWriter, _ *http.Request) bool { rw.WriteHeader(http.StatusForbidden); return true })
	assert.Equal(t, p, w.provider(needs("")))
	assert.Contains(t, w.said(install.Fallback), "403")
	requireFault(t, w.providerError(prefers("2.0.0")), install.ErrDownloadFailed, "403")
	upgrade := needs("")
	upgrade.Upgrade = true
	requireFault(t, w.providerError(upgrade), install.ErrDownloadFailed, "403")
}

func TestLockFileHashes(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	wrong := locked(t, "1.0.0", "h1:wrong=", "zh:00")
	requireFault(t, w.providerError(wrong), install.ErrCorruptProvider, "does not match the lock file", wrong.LockFile, "providers lock")
	assert.Empty(t, w.stored())
	wrong.Upgrade = true
	requireFault(t, w.providerError(wrong), install.ErrCorruptProvider, "does not match the lock file")
	wrong.Upgrade = false

	p := w.provider(locked(t, "1.0.0", w.zh()))
	downloads := w.downloads()
	requireFault(t, w.providerError(wrong), install.ErrCorruptProvider, "does not match the lock file")
	requireContent(t, p.Path, stubProvider("1.0.0"))
	assert.Equal(t, p, w.provider(prefers("1.0.0")))
	assert.Equal(t, downloads, w.downloads(), "one module's bad lock file costs the others nothing")
}

func TestAStoredCopyLearnsItsZipHash(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	w.unpackedMirror(stubProvider("1.0.0"))
	p := w.provider(needs(""))
	stamp := pkgstore.StampOf(p.Path)
	requireFault(t, w.providerError(locked(t, "1.0.0", w.zh())), install.ErrCorruptProvider, "cannot check an unpacked directory")
	w.cfg.ProviderMirrors = nil
	for range 2 {
		assert.Equal(t, p, w.provider(locked(t, "1.0.0", w.zh())))
	}
	assert.Equal(t, 1, w.downloads())
	assert.Equal(t, stamp, pkgstore.StampOf(p.Path))
}

func TestDamageThatNoHashCaughtIsNotPinned(t *testing.T) {
	good := stubProvider("1.0.0")
	for name, heal := range map[string]func(*testing.T, *world){
		"by a lock file": func(t *testing.T, w *world) { w.provider(locked(t, "1.0.0", hashOf(t, widget, "1.0.0", good))) },
		"by Repair": func(t *testing.T, w *world) {
			w.binary()
			for _, want := range []bool{true, false} {
				repaired, err := w.installer().Repair(t.Context(), prefers("1.0.0"))
				require.NoError(t, err)
				assert.Equal(t, want, repaired)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stocked(t)
			source := w.unpackedMirror(flip(good))
			p := w.provider(needs(""))
			assert.Contains(t, w.said(install.Installed), "neither that source nor a lock file gives a checksum")
			writeFile(t, source, good, 0o755)
			heal(t, w)
			requireContent(t, p.Path, good)
		})
	}
}

func TestLockFilesAsSaved(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	w.offer("2.0.0")
	req := locked(t, "1.0.0", w.zh(), "h9:future")
	text := string(readFile(t, req.LockFile))
	writeFile(t, req.LockFile, []byte("\ufeff# A comment\r\n"+strings.ReplaceAll(text, "\n", "\r\n")+"module \"m\" {}\r\n"), 0o644)
	assert.Equal(t, "1.0.0", w.provider(req).Version)
	for _, bad := range []string{text[:len(text)/2], "<<<<<<< HEAD\n" + text, text + text, strings.Replace(text, "1.0.0", "../..", 1)} {
		writeFile(t, req.LockFile, []byte(bad), 0o644)
		requireFault(t, w.providerError(req), install.ErrInvalid, req.LockFile)
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, source := range []string{"", "widget", "../acme/widget", "./acme/widget", "/acme/widget", "acme/../widget", "-/widget", "a/b/c/d", `a\b/acme/widget`} {
		requireFault(t, w.providerError(install.ProviderRequest{Required: map[string]string{source: ""}}), install.ErrInvalid, "provider address")
	}
	for _, constraints := range []string{"latest", "=> 1", "1.0 2.0", ">= 99999999999999999999999", "!99999999999999999999999", "1.2.3.4"} {
		requireFault(t, w.providerError(needs(constraints)), install.ErrInvalid, "version constraint")
	}
	providers, err := w.installer().Providers(t.Context(), install.ProviderRequest{Required: map[string]string{"terraform.io/builtin/terraform": ""}})
	require.NoError(t, err)
	assert.Empty(t, providers)
	assert.Empty(t, w.requests())
}

func TestBadPackagesAreRefusedByName(t *testing.T) {
	executable := registryserver.Executable(widget, "1.0.0")
	signed := func(entries ...testsite.Entry) func(*world) {
		return func(w *world) { require.NoError(w.t, w.registry.AddArchive(widget, "1.0.0", testsite.Zip(entries...))) }
	}
	edit := func(path, pattern, replacement string) func(*world) {
		return func(w *world) {
			w.registry.Put(path, regexp.MustCompile(pattern).ReplaceAll(w.registry.File(path), []byte(replacement)))
		}
	}
	for name, c := range map[string]struct {
		spoil  func(*world)
		reason error
		phrase string
	}{
		"bad signature":     {edit(widgetPaths.Sums, `\n`, "\n\n"), install.ErrBadSignature, "does not match"},
		"no key":            {edit(widgetPaths.Download, `gpg_public_keys`, "x"), install.ErrBadSignature, "no signing key"},
		"unsigned checksum": {edit(widgetPaths.Download, `"shasum":"`, `"shasum":"0`), install.ErrCorruptProvider, "wrong checksum"},
		"a link to a file":  {edit(widgetPaths.Download, `"download_url":"`, `"download_url":"file://`), install.ErrDownloadFailed, "not an HTTP URL"},
		"a login page":      {edit(widgetPaths.Versions, `^`, "<html>"), install.ErrDownloadFailed, "is an HTML page"},
		"an old protocol":   {edit(widgetPaths.Versions, `"5.0"`, `"4.0"`), install.ErrNotReady, "no source has it"},
		"a path as version": {edit(widgetPaths.Versions, `"1.0.0"`, `"1.0.0-/../../x"`), install.ErrNotReady, "no valid version"},
		"a name with ..":    {signed(testsite.Entry{Name: "../escaped"}), install.ErrCorruptProvider, "outside its directory"},
		"a bomb":            {signed(testsite.Entry{Name: executable, Content: make([]byte, 33<<20), Deflate: true}), install.ErrCorruptProvider, "zip bomb"},
		"a link":            {signed(testsite.Entry{Name: executable, Mode: fs.ModeSymlink, Content: []byte("x")}), install.ErrCorruptProvider, "not a regular file"},
		"another provider":  {signed(testsite.Entry{Name: "terraform-provider-widgets"}), install.ErrCorruptProvider, "holds no file named"},
		"a crash": {signed(testsite.Entry{Name: executable, Mode: 0o755, Content: stubprogram.With(stubBase(), "panic: oh no", 2)}),
			install.ErrCorruptProvider, `crashes when started (exit status 2): "panic: oh no"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stocked(t)
			c.spoil(w)
			requireFault(t, w.providerError(needs("")), c.reason, widget, c.phrase)
			assert.Empty(t, w.stored())
		})
	}
}

func TestSignatureExceptionsAreAnnounced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var err error
	made := time.Date(2021, 4, 19, 12, 0, 0, 0, time.UTC)
	w.registry.Signer, err = testsite.NewSigner(&packet.Config{Time: func() time.Time { return made }, KeyLifetimeSecs: 86400})
	require.NoError(t, err)
	w.offer("1.0.0")
	sums := w.registry.File(widgetPaths.Sums)
	w.registry.Put(widgetPaths.Sums, append(bytes.Clone(sums), '\n'))
	requireFault(t, w.providerError(needs("")), install.ErrBadSignature, "does not match")
	w.registry.Put(widgetPaths.Sums, sums)
	w.provider(needs(""))
	assert.Contains(t, w.said(install.Fallback), "expired on 2021-04-20")

	w.registry.Put(widgetPaths.Download, bytes.ReplaceAll(w.registry.File(widgetPaths.Download), []byte("gpg_public_keys"), []byte("x")))
	w.provider(install.ProviderRequest{Required: map[string]string{tofuWidget: ""}})
	assert.Contains(t, w.said(install.Fallback), "is not signed")
}

func TestOpenTofuCanBeToldToMakeNoExceptions(t *testing.T) {
	for variable, phrase := range map[string]string{"OPENTOFU_ENFORCE_GPG_EXPIRATION": "expired", "OPENTOFU_ENFORCE_GPG_VALIDATION": "no signing key"} {
		t.Run(variable, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Product = install.OpenTofu
			var err error
			made := time.Date(2021, 4, 19, 12, 0, 0, 0, time.UTC)
			w.registry.Signer, err = testsite.NewSigner(&packet.Config{Time: func() time.Time { return made }, KeyLifetimeSecs: 86400})
			require.NoError(t, err)
			w.offer("1.0.0")
			if phrase != "expired" {
				w.registry.Put(widgetPaths.Download, bytes.ReplaceAll(w.registry.File(widgetPaths.Download), []byte("gpg_public_keys"), []byte("x")))
			}
			req := install.ProviderRequest{Required: map[string]string{tofuWidget: ""}}
			t.Setenv(variable, "true")
			requireFault(t, w.providerError(req), install.ErrBadSignature, phrase)
			t.Setenv(variable, "false")
			w.provider(req)
		})
	}
}

func TestARegistrysWarningIsPassedOnOnce(t *testing.T) {
	t.Parallel()
	for _, req := range []install.ProviderRequest{needs(""), prefers("1.0.0")} {
		w := stocked(t)
		w.registry.Put(widgetPaths.Versions, []byte(`{"versions": [{"version": "1.0.0"}], "warnings": ["Use acme/gadget."]}`))
		w.provider(req)
		assert.Equal(t, 1, strings.Count(w.said(install.Fallback), "Use acme/gadget."))
	}
}

func TestAPackageIsFetchedWithTheLoginInNetrc(t *testing.T) {
	w := stocked(t)
	w.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		refused := r.URL.Path == widgetPaths.Archive && password != "hunter2"
		if refused {
			rw.WriteHeader(http.StatusUnauthorized)
		}
		return refused
	})
	netrc := filepath.Join(t.TempDir(), "netrc")
	t.Setenv("NETRC", netrc)
	requireFault(t, w.providerError(needs("")), install.ErrDownloadFailed, "401")
	writeFile(t, netrc, []byte("machine "+w.registry.Host+" login ci password hunter2"), 0o600)
	w.provider(needs(""))
	assert.NotContains(t, w.said(install.Installed), "hunter2")
}

func TestANamespaceMayHoldAnUnderscore(t *testing.T) {
	t.Parallel()
	const address = "registry.terraform.io/acme_corp/widget"
	w := newWorld(t)
	require.NoError(t, w.registry.Add(address, "1.0.0", stubProvider("")))
	parsed, err := tfconfig.ProviderAddress("Acme_Corp/widget", false)
	require.NoError(t, err)
	p := w.provider(install.ProviderRequest{Required: map[string]string{parsed: ""}, LockFile: lockFile(t, address, "1.0.0")})
	assert.Equal(t, address, p.Source)
	pruned, err := install.Prune(t.Context(), w.dir, install.PruneOptions{})
	require.NoError(t, err)
	require.Len(t, pruned, 1)
	assert.Equal(t, address, pruned[0].Name)
}

func TestAnUnsupportedMethodMattersOnlyWhereItIsNeeded(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	writeFile(t, w.cfg.CLIConfig, []byte(w.registry.CLIConfig()+`provider_installation {
  oci_mirror {
    repository_template = "oci.test/${namespace}/${type}"
    include             = ["other/*"]
  }
  direct { exclude = ["other/*"] }
}`), 0o644)
	w.provider(needs(""))
	assert.Empty(t, w.said(install.Fallback))
	requireFault(t, w.providerError(install.ProviderRequest{Required: map[string]string{"other/gadget": ""}}), install.ErrInvalid, "oci_mirror")
}

func TestAPrivateRegistry(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	w.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		got := r.Header.Get("Authorization")
		if strings.HasPrefix(r.URL.Path, "/files/") {
			assert.Empty(t, got, "a token followed a link")
		} else if got != "Bearer right" {
			rw.WriteHeader(http.StatusUnauthorized)
			return true
		}
		return false
	})
	req := install.ProviderRequest{Required: map[string]string{w.registry.Host + "/acme/widget": ""}}
	token := func(value string) {
		writeFile(t, w.cfg.CLIConfig, fmt.Appendf(nil, "credentials %q { token = %q }", w.registry.Host, value), 0o600)
	}
	token("hunter2")
	i := w.installer()
	_, err := i.Providers(t.Context(), req)
	requireFault(t, err, install.ErrDownloadFailed, "401", "credentials")
	assert.NotContains(t, err.Error(), "hunter2")
	token("right")
	_, err = i.Providers(t.Context(), req)
	require.NoError(t, err)

	token("hunter2")
	w.dir, w.cfg.Credentials = t.TempDir(), map[string]string{w.registry.Host: "right"}
	p := w.provider(req)
	pruned, err := install.Prune(t.Context(), w.dir, install.PruneOptions{})
	require.NoError(t, err)
	require.Len(t, pruned, 1)
	assert.Equal(t, p.Source, pruned[0].Name)
}

func TestMirrorsAreTriedInOrder(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	broken := w.unpackedMirror([]byte("<html>"))
	absent, packed := filepath.Join(t.TempDir(), "absent"), t.TempDir()
	writeFile(t, packedPath(packed, widget, "1.0.0"), w.registry.File(widgetPaths.Archive), 0o644)
	writeFile(t, filepath.Join(packed, widget, "1.0.0.json"), fmt.Appendf(nil, `{"archives": {%q: {"hashes": ["h1:other="]}}}`, pkgstore.Platform), 0o644)
	w.cfg.ProviderMirrors = append(w.cfg.ProviderMirrors, absent, packed)
	requireFault(t, w.providerError(needs("")), install.ErrCorruptProvider, filepath.Dir(broken)+" is an HTML page", absent, "wrong checksum")
	assert.Empty(t, w.requests(), "with mirrors, no registry is asked")

	w.cfg.ProviderMirrors = append(w.cfg.ProviderMirrors, w.registry.MirrorURL)
	requireContent(t, w.provider(needs("")).Path, stubProvider("1.0.0"))
	assert.Contains(t, w.said(install.Fallback), "is an HTML page")
}

func TestOneMirrorServesBothProducts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cfg.ProviderMirrors, w.cfg.Offline = []string{t.TempDir()}, true
	for _, version := range []string{"1.0.0", "2.0.0"} {
		writeFile(t, unpackedPath(w.cfg.ProviderMirrors[0], "registry.terraform.io/Acme/widget", version), stubProvider(version), 0o755)
	}
	req := install.ProviderRequest{Required: map[string]string{"ACME/widget": ""}}
	assert.Equal(t, widget, w.provider(req).Source)
	w.cfg.Product, req.LockFile = install.OpenTofu, lockFile(t, widget, "1.0.0", "h1:HashiCorp's+build=")
	p := w.provider(req)
	assert.Equal(t, tofuWidget+" 1.0.0", p.Source+" "+p.Version)
	assert.Contains(t, w.said(install.Fallback), "stands in for it")

	w.cfg.ProviderMirrors, w.dir = []string{filepath.Join(w.dir, "providers")}, t.TempDir()
	assert.Equal(t, p.Hash, w.provider(req).Hash, "a store is a mirror too")
}

func TestInstallationMethodsOfACLIConfiguration(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	const gadget = "registry.terraform.io/other/gadget"
	require.NoError(t, w.registry.Add(gadget, "1.0.0", stubProvider("registry")))
	mirror := t.TempDir()
	writeFile(t, unpackedPath(mirror, widget, "0.9.0"), stubProvider("mirror"), 0o755)
	writeFile(t, unpackedPath(mirror, gadget, "1.0.0"), stubProvider("mirror"), 0o755)
	writeFile(t, w.cfg.CLIConfig, fmt.Appendf([]byte(w.registry.CLIConfig()), `provider_installation {
  dev_overrides { "acme/widget" = "/home/me/go/bin" }
  filesystem_mirror {
    path    = %q
    include = ["acme/*"]
  }
  direct { exclude = ["registry.terraform.io/acme/*"] }
}`, mirror), 0o644)
	providers, err := w.installer().Providers(t.Context(), install.ProviderRequest{Required: map[string]string{widget: "", gadget: ""}})
	require.NoError(t, err)
	requireContent(t, providers[0].Path, stubProvider("mirror"))
	requireContent(t, providers[1].Path, stubProvider("registry"))
	assert.Contains(t, w.said(install.Fallback), "dev_overrides")
}

func TestAPackageOfManyFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	archive := testsite.Zip(
		testsite.Entry{Name: registryserver.Executable(widget, "1.0.0"), Content: stubProvider("")},
		testsite.Entry{Name: "docs/", Mode: fs.ModeDir},
		testsite.Entry{Name: "docs/a b.md", Content: []byte("a")},
		testsite.Entry{Name: "docs.md", Content: []byte("b")},
		testsite.Entry{Name: "LICENSE"},
	)
	require.NoError(t, w.registry.AddArchive(widget, "1.0.0", archive))
	zipHash, err := dirhash.HashZip(writeFile(t, filepath.Join(t.TempDir(), "p.zip"), archive, 0o644), dirhash.Hash1)
	require.NoError(t, err)
	p := w.provider(locked(t, "1.0.0", zipHash))
	assert.Equal(t, hashDir(t, p.Dir), p.Hash)

	require.NoError(t, os.Remove(filepath.Join(p.Dir, "docs", "a b.md")))
	assert.Equal(t, p.Hash, hashDir(t, w.provider(needs("")).Dir))
}
