package install_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/testing/registryserver"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

type damage struct {
	name  string
	apply func([]byte) []byte
	mode  fs.FileMode
	// named is what a message must say of a file with this damage.
	named string
}

const (
	noExecuteBit = "no execute bit"
	flippedByte  = "one flipped byte"
)

// flip changes the very last byte: harmless, so that only a hash can tell.
func flip(b []byte) []byte {
	b = bytes.Clone(b)
	b[len(b)-1] ^= 1
	return b
}

var damages = []damage{
	{"empty", func([]byte) []byte { return []byte{} }, 0o755, "is empty"},
	{"cut in half", func(b []byte) []byte { return b[:len(b)/2] }, 0o755, "is cut short"},
	{"cut by 4 KiB", func(b []byte) []byte { return b[:len(b)-4096] }, 0o755, "is cut short"},
	{"HTML", func([]byte) []byte { return []byte("\n<!DOCTYPE html><title>Sign in</title>") }, 0o755, "is an HTML page"},
	{"wrong architecture", forOtherProcessor, 0o755, "is for 386"},
	{noExecuteBit, func(b []byte) []byte { return b }, 0o644, "has no execute bit"},
	{flippedByte, flip, 0o755, "SHA-256"},
}

// specimen is a good binary and a good provider.
type specimen struct {
	binary           []byte
	address, version string
	provider         []byte
}

func (s specimen) request() install.ProviderRequest {
	return install.ProviderRequest{Required: map[string]string{s.address: ""}, Preferred: map[string]string{s.address: s.version}}
}

func stubSpecimen() specimen {
	return specimen{stubBinary("Terraform", pin), widget, "1.0.0", stubProvider("")}
}

func realSpecimen(t *testing.T, mirror, name string) specimen {
	address := "registry.terraform.io/hashicorp/" + name
	files, err := filepath.Glob(unpackedPath(mirror, address, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	version := filepath.Base(filepath.Dir(filepath.Dir(files[0])))
	return specimen{readFile(t, testenv.Terraform(t).Path), address, version, readFile(t, files[0])}
}

type scenario struct {
	name string
	run  func(*testing.T, *world, specimen, damage)
}

var binaryScenarios = []scenario{
	{"binary at the release site", binaryAtSite},
	{"binary to adopt", binaryToAdopt},
	{"binary in the store", binaryInStore},
}

var providerScenarios = []scenario{
	{"provider at the registry", providerAtRegistry},
	{"provider at a network mirror", func(t *testing.T, w *world, s specimen, d damage) {
		w.cfg.ProviderMirrors = []string{w.registry.MirrorURL}
		providerAtRegistry(t, w, s, d)
	}},
	{"provider in a packed directory", func(t *testing.T, w *world, s specimen, d damage) { providerInDirectory(t, w, s, d, true) }},
	{"provider in an unpacked directory", func(t *testing.T, w *world, s specimen, d damage) { providerInDirectory(t, w, s, d, false) }},
	{"provider in the store", providerInStore},
}

func runMatrix(t *testing.T, s specimen, scenarios []scenario, parallel bool) {
	for _, sc := range scenarios {
		for _, d := range damages {
			t.Run(sc.name+"/"+d.name, func(t *testing.T) {
				if parallel {
					t.Parallel()
				}
				if d.name == noExecuteBit {
					testenv.Unix(t)
				}
				sc.run(t, newWorld(t), s, d)
			})
		}
	}
}

func TestDamageToStubs(t *testing.T) {
	runMatrix(t, stubSpecimen(), append(binaryScenarios, providerScenarios...), true)
}

func TestDamageToRealPrograms(t *testing.T) {
	scenarios := []scenario{providerScenarios[3]}
	if testenv.IsLong() {
		scenarios = append(binaryScenarios, providerScenarios...)
	}
	runMatrix(t, realSpecimen(t, testenv.Mirror(t), "random"), scenarios, false)
}

func TestDamageToAzurerm(t *testing.T) {
	testenv.Long(t)
	runMatrix(t, realSpecimen(t, testenv.LargeMirror(t), "azurerm"), providerScenarios[3:], false)
}

// atSource checks the outcome of installing from a damaged source, and that
// mending the source is all that it takes.
func atSource(t *testing.T, w *world, d damage, get func() (string, error), mend func(), good []byte, reason error, phrases ...string) {
	t.Helper()
	path, err := get()
	if d.name == noExecuteBit {
		assert.Contains(t, w.said(install.Repairing), d.named)
	} else {
		requireFault(t, err, reason, phrases...)
		require.Empty(t, w.stored())
		mend()
		path, err = get()
	}
	require.NoError(t, err)
	requireContent(t, path, good)
}

func binaryGetter(t *testing.T, i *install.Installer) func() (string, error) {
	return func() (string, error) {
		b, err := i.Binary(t.Context())
		return b.Path, err
	}
}

func providerGetter(t *testing.T, i *install.Installer, req install.ProviderRequest) func() (string, error) {
	return func() (string, error) {
		providers, err := i.Providers(t.Context(), req)
		if err != nil {
			return "", err
		}
		return providers[0].Path, nil
	}
}

// binaryAtSite has damage signed, which no checksum can catch, except for a
// flipped byte, which nothing else can.
func binaryAtSite(t *testing.T, w *world, s specimen, d damage) {
	name := releaseserver.Executable("terraform")
	archive := testsite.Zip(testsite.Entry{Name: name, Mode: d.mode, Content: d.apply(s.binary)})
	mend := func() { require.NoError(t, w.releases.Add("terraform", pin, s.binary)) }
	if d.name == flippedByte {
		mend()
		w.releases.Put(releaseserver.PathsOf("terraform", pin).Archive, archive)
	} else {
		require.NoError(t, w.releases.AddArchive("terraform", pin, archive))
	}
	atSource(t, w, d, binaryGetter(t, w.installer()), mend, s.binary, install.ErrCorruptBinary, "terraform "+pin, w.releases.URL, d.named)
}

func binaryToAdopt(t *testing.T, w *world, s specimen, d damage) {
	w.cfg.From = writeFile(t, filepath.Join(t.TempDir(), "tf.exe"), d.apply(s.binary), d.mode)
	if d.name == flippedByte { // the documented exception
		assert.Equal(t, testsite.SHA256(flip(s.binary)), w.binary().SHA256)
		return
	}
	mend := func() { writeFile(t, w.cfg.From, s.binary, 0o755) }
	atSource(t, w, d, binaryGetter(t, w.installer()), mend, s.binary, install.ErrCorruptBinary, w.cfg.From+" "+d.named)
	assert.Empty(t, w.requests())
}

func providerAtRegistry(t *testing.T, w *world, s specimen, d damage) {
	archive := providerZip(s.address, s.version, d.apply(s.provider), d.mode)
	mend := func() { require.NoError(t, w.registry.Add(s.address, s.version, s.provider)) }
	named := registryserver.Executable(s.address, s.version) + " in " + w.registry.URL + registryserver.PathsOf(s.address, s.version).Archive + " " + d.named
	if d.name == flippedByte {
		mend()
		w.registry.Put(registryserver.PathsOf(s.address, s.version).Archive, archive)
		named = "has the wrong checksum"
	} else {
		require.NoError(t, w.registry.AddArchive(s.address, s.version, archive))
	}
	atSource(t, w, d, providerGetter(t, w.installer(), s.request()), mend, s.provider, install.ErrCorruptProvider, s.address, named)
}

func providerInDirectory(t *testing.T, w *world, s specimen, d damage, packed bool) {
	mirror := t.TempDir()
	w.cfg.ProviderMirrors = []string{mirror}
	put := func(content []byte, mode fs.FileMode) {
		if packed {
			writeFile(t, packedPath(mirror, s.address, s.version), providerZip(s.address, s.version, content, mode), 0o644)
		} else {
			writeFile(t, unpackedPath(mirror, s.address, s.version), content, mode)
		}
	}
	put(d.apply(s.provider), d.mode)
	req, named := s.request(), d.named
	if d.name == flippedByte {
		req.LockFile, named = lockFile(t, s.address, s.version, hashOf(t, s.address, s.version, s.provider)), "does not match the lock file"
	}
	mend := func() { put(s.provider, 0o755) }
	atSource(t, w, d, providerGetter(t, w.installer(), req), mend, s.provider, install.ErrCorruptProvider, s.address, mirror, named)
}

// inStore damages a file that an Installer has already handed out.
func inStore(t *testing.T, w *world, d damage, get, check func() (string, error), good []byte, reason error) {
	t.Helper()
	path, err := get()
	require.NoError(t, err)
	writeFile(t, path, d.apply(good), d.mode)

	before := snapshot(w.dir)
	_, err = check()
	requireFault(t, err, reason, path, d.named)
	require.Equal(t, before, snapshot(w.dir), "a check wrote")

	again, err := get()
	require.NoError(t, err)
	require.Equal(t, path, again)
	requireContent(t, path, good)
	assert.Equal(t, 1, strings.Count(w.said(install.Repairing), d.named))
	if d.name == noExecuteBit {
		assert.Equal(t, 1, w.downloads())
		return
	}
	assert.Equal(t, 2, w.downloads())
	kept, _ := filepath.Glob(filepath.Join(w.dir, "*", ".quarantine", "*", filepath.Base(path)))
	require.Len(t, kept, 1)
	requireContent(t, kept[0], d.apply(good))
}

func binaryInStore(t *testing.T, w *world, s specimen, d damage) {
	require.NoError(t, w.releases.Add("terraform", pin, s.binary))
	check := func() (string, error) {
		b, err := w.installer().Check(t.Context())
		return b.Path, err
	}
	inStore(t, w, d, binaryGetter(t, w.installer()), check, s.binary, install.ErrCorruptBinary)
}

func providerInStore(t *testing.T, w *world, s specimen, d damage) {
	require.NoError(t, w.registry.Add(s.address, s.version, s.provider))
	check := func() (string, error) {
		_, err := w.installer().CheckProviders(t.Context(), s.request())
		return "", err
	}
	inStore(t, w, d, providerGetter(t, w.installer(), s.request()), check, s.provider, install.ErrCorruptProvider)
}

func TestDamagedArchivesAreNamed(t *testing.T) {
	for _, d := range damages[:4] {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			w := stocked(t)
			path := releaseserver.PathsOf("terraform", pin).Archive
			w.releases.Put(path, d.apply(w.releases.File(path)))
			requireFault(t, w.binaryError(), install.ErrCorruptBinary, path, d.named)

			path = registryserver.PathsOf(widget, "1.0.0").Archive
			broken := d.apply(w.registry.File(path))
			w.registry.Put(path, broken)
			requireFault(t, w.providerError(needs("")), install.ErrCorruptProvider, path, d.named)

			w.cfg.ProviderMirrors = []string{t.TempDir()}
			path = writeFile(t, packedPath(w.cfg.ProviderMirrors[0], widget, "1.0.0"), broken, 0o644)
			requireFault(t, w.providerError(needs("")), install.ErrCorruptProvider, path+" "+d.named)
			assert.Empty(t, w.stored())
		})
	}
}

func TestOtherDamageToTheStoreIsRepaired(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, install.Provider){
		"executable gone":  func(t *testing.T, p install.Provider) { require.NoError(t, os.Remove(p.Path)) },
		"directory gone":   func(t *testing.T, p install.Provider) { require.NoError(t, os.RemoveAll(p.Dir)) },
		"marker gone":      func(t *testing.T, p install.Provider) { require.NoError(t, os.Remove(p.Dir+".json")) },
		"marker empty":     func(t *testing.T, p install.Provider) { writeFile(t, p.Dir+".json", nil, 0o644) },
		"marker cut short": func(t *testing.T, p install.Provider) { require.NoError(t, os.Truncate(p.Dir+".json", 100)) },
		"marker of another version": func(t *testing.T, p install.Provider) {
			writeFile(t, p.Dir+".json", bytes.Replace(readFile(t, p.Dir+".json"), []byte(`"1.0.0"`), []byte(`"0.9.0"`), 1), 0o644)
		},
		"a file that Terraform would run first": func(t *testing.T, p install.Provider) {
			writeFile(t, filepath.Join(p.Dir, "terraform-provider-widget"), stubProvider("other"), 0o755)
		},
		"a file in place of the directory": func(t *testing.T, p install.Provider) {
			require.NoError(t, os.RemoveAll(p.Dir))
			writeFile(t, p.Dir, nil, 0o644)
		},
		"everything gone": func(t *testing.T, p install.Provider) {
			require.NoError(t, os.RemoveAll(p.Dir[:strings.Index(p.Dir, "registry.terraform.io")]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stocked(t)
			i := w.installer()
			first, err := i.Providers(t.Context(), prefers("1.0.0"))
			require.NoError(t, err)
			harm(t, first[0])
			second, err := i.Providers(t.Context(), prefers("1.0.0"))
			require.NoError(t, err)
			assert.Equal(t, first, second)
			assert.Equal(t, first[0].Hash, hashDir(t, first[0].Dir))
			assert.Equal(t, 2, w.downloads())
		})
	}
}

func TestDamageWithoutASourceStaysNamed(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	b, p := w.binary(), w.provider(needs(""))
	require.NoError(t, os.Truncate(b.Path, 5000))
	require.NoError(t, os.Truncate(p.Path, 5000))
	w.cfg.Offline = true
	for range 2 {
		requireFault(t, w.binaryError(), install.ErrCorruptBinary, b.Path+" is cut short", "tfsafe install")
		requireFault(t, w.providerError(prefers("1.0.0")), install.ErrCorruptProvider, p.Path+" is cut short", "tfsafe install")
	}
	w.cfg.Offline = false
	assert.Equal(t, b, w.binary())
	assert.Equal(t, p, w.provider(needs("")))
}
