package install_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fakeserver/releaseserver"
	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// eachProduct runs test in a world that offers a stub of each product in turn.
func eachProduct(t *testing.T, test func(t *testing.T, w *world, product string, paths releaseserver.Paths)) {
	for product, title := range map[string]string{"terraform": "Terraform", "opentofu": "OpenTofu"} {
		t.Run(product, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.cfg.Product = install.Product(product)
			require.NoError(t, w.releases.Add(product, pin, stubBinary(title, pin)))
			test(t, w, product, releaseserver.PathsOf(product, pin))
		})
	}
}

func TestRealBinariesInstall(t *testing.T) {
	testenv.EachBinary(t, func(t *testing.T, b testenv.Binary) {
		w := newWorld(t)
		w.cfg.Product, w.cfg.Version = install.Product(b.Product), b.Version
		require.NoError(t, w.releases.AddFile(b.Product, b.Version, b.Path))
		want, err := pkgstore.HashFile(t.Context(), b.Path)
		require.NoError(t, err)
		assert.Equal(t, want, w.binary().SHA256)
	})
}

func TestDownloadLeavesOnlyTheBinaryAndItsMarker(t *testing.T) {
	temp := t.TempDir()
	w := stocked(t)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, temp)
	}
	b := w.binary()
	entry := "bin/terraform/" + pin + "/" + pkgstore.Platform
	name := releaseserver.Executable("terraform")
	assert.Equal(t, install.Binary{
		Product: install.Terraform, Version: pin, Path: filepath.Join(w.dir, entry, name), SHA256: testsite.SHA256(stubBinary("Terraform", pin)),
	}, b)
	assert.Equal(t, []string{entry + ".json", entry + "/" + name}, w.stored())
	assert.Len(t, snapshot(temp), 1)

	size := int64(len(w.releases.File(releaseserver.PathsOf("terraform", pin).Archive)))
	last := w.events[len(w.events)-2]
	assert.Equal(t, install.Event{Kind: install.Downloading, Name: "terraform", Version: pin, Message: last.Message, Bytes: size, Total: size}, last)

	requests, events := len(w.requests()), len(w.events)
	assert.Equal(t, b, w.binary())
	assert.Len(t, w.requests(), requests)
	assert.Len(t, w.events, events)
}

func TestVersionsAndProductsLieSideBySide(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	require.NoError(t, w.releases.Add("terraform", "1.15.0-rc1", stubBinary("Terraform", "1.15.0-rc1")))
	require.NoError(t, w.releases.Add("opentofu", pin, stubBinary("OpenTofu", pin)))
	first := w.binary()
	w.cfg.Version = " v1.15.0-rc1\n"
	requireContent(t, w.binary().Path, stubBinary("Terraform", "1.15.0-rc1"))
	w.cfg.Version, w.cfg.Product = pin, install.OpenTofu
	requireContent(t, w.binary().Path, stubBinary("OpenTofu", pin))
	requireContent(t, first.Path, stubBinary("Terraform", pin))
}

func TestBadReleasesAreRefusedByName(t *testing.T) {
	type spoil func(t *testing.T, w *world, product string, paths releaseserver.Paths)
	signed := func(entries ...testsite.Entry) spoil {
		return func(t *testing.T, w *world, product string, _ releaseserver.Paths) {
			pack := map[string]func(...testsite.Entry) []byte{"terraform": testsite.Zip, "opentofu": testsite.TarGz}[product]
			require.NoError(t, w.releases.AddArchive(product, pin, pack(entries...)))
		}
	}
	for name, c := range map[string]struct {
		spoil  spoil
		reason error
		phrase string
	}{
		"changed checksums": {func(_ *testing.T, w *world, _ string, p releaseserver.Paths) {
			w.releases.Put(p.Sums, append(bytes.Clone(w.releases.File(p.Sums)), '\n'))
		}, install.ErrBadSignature, "the signature does not match"},
		"another key": {func(_ *testing.T, w *world, _ string, _ releaseserver.Paths) {
			w.cfg.SigningKey = w.registry.Key
		}, install.ErrBadSignature, "not by a trusted key"},
		"the built-in key": {func(_ *testing.T, w *world, _ string, _ releaseserver.Paths) {
			w.cfg.SigningKey = ""
		}, install.ErrBadSignature, "cannot be trusted"},
		"empty signature": {func(_ *testing.T, w *world, _ string, p releaseserver.Paths) {
			w.releases.Put(p.Signature, []byte{})
		}, install.ErrBadSignature, "the signature is empty"},
		"no signature": {func(_ *testing.T, w *world, _ string, p releaseserver.Paths) {
			w.releases.Put(p.Signature, nil)
		}, install.ErrDownloadFailed, "sig: the server answered 404"},
		"a login page for the signature": {func(_ *testing.T, w *world, _ string, p releaseserver.Paths) {
			w.releases.Put(p.Signature, []byte("<html>Sign in</html>"))
		}, install.ErrDownloadFailed, "is an HTML page"},
		"wrong checksum": {func(_ *testing.T, w *world, _ string, p releaseserver.Paths) {
			w.releases.Put(p.Archive, flip(w.releases.File(p.Archive)))
		}, install.ErrCorruptBinary, "has the wrong checksum"},
		"checksums of another version": {func(t *testing.T, w *world, product string, p releaseserver.Paths) {
			require.NoError(t, w.releases.AddArchive(product, "1.2.3", w.releases.File(p.Archive)))
			other := releaseserver.PathsOf(product, "1.2.3")
			w.releases.Put(p.Sums, w.releases.File(other.Sums))
			w.releases.Put(p.Signature, w.releases.File(other.Signature))
		}, install.ErrVersionMismatch, "are for another release"},
		"binary of another version": {func(t *testing.T, w *world, product string, _ releaseserver.Paths) {
			require.NoError(t, w.releases.Add(product, pin, stubBinary("Terraform", "1.2.3")))
		}, install.ErrVersionMismatch, "is Terraform 1.2.3, but"},
		"no such version": {func(_ *testing.T, w *world, _ string, _ releaseserver.Paths) {
			w.cfg.Version = "1.99.0"
		}, install.ErrDownloadFailed, "1.99.0 at this site"},
		"a name with ..": {signed(testsite.Entry{Name: "../../../../escaped", Mode: 0o755}), install.ErrCorruptBinary, `outside its directory: "../../../../escaped"`},
		"a bomb":         {signed(testsite.Entry{Name: "zeros", Content: make([]byte, 33<<20), Deflate: true}), install.ErrCorruptBinary, "zip bomb"},
		"no executable":  {signed(testsite.Entry{Name: "LICENSE.txt"}), install.ErrCorruptBinary, "holds no file named"},
	} {
		t.Run(name, func(t *testing.T) {
			eachProduct(t, func(t *testing.T, w *world, product string, paths releaseserver.Paths) {
				c.spoil(t, w, product, paths)
				requireFault(t, w.binaryError(), c.reason, c.phrase)
				assert.Empty(t, w.stored())
				if c.reason == install.ErrBadSignature { //nolint:errorlint // the table's own value
					assert.Zero(t, w.downloads())
				}
			})
		})
	}
}

func TestBadIndexesAreRefusedByName(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	require.NoError(t, w.releases.Add("terraform", "1.2.3", stubBinary("Terraform", "1.2.3")))
	index := releaseserver.PathsOf("terraform", pin).Index
	good := w.releases.File(index)

	w.releases.Put(index, w.releases.File(releaseserver.PathsOf("terraform", "1.2.3").Index))
	requireFault(t, w.binaryError(), install.ErrVersionMismatch, "is the index of Terraform 1.2.3, not "+pin)
	w.releases.Put(index, []byte("<html>Sign in</html>"))
	requireFault(t, w.binaryError(), install.ErrDownloadFailed, "is an HTML page")
	w.releases.Put(index, bytes.ReplaceAll(good, []byte(`"os":"`), []byte(`"os":"x`)))
	requireFault(t, w.binaryError(), install.ErrDownloadFailed, "no build", pkgstore.Platform)
	w.releases.Put(index, bytes.ReplaceAll(good, []byte(`"builds":[`), []byte(`"builds":[null,`)))
	requireFault(t, w.binaryError(), install.ErrDownloadFailed, "null build")
	w.releases.Put(index, bytes.ReplaceAll(good, []byte(`.sig"`), []byte(`.txt"`)))
	requireFault(t, w.binaryError(), install.ErrBadSignature)
	assert.Zero(t, w.downloads())
}

func TestExpiredAndRenewedKeys(t *testing.T) {
	eachProduct(t, func(t *testing.T, w *world, product string, paths releaseserver.Paths) {
		made := time.Date(2021, 4, 19, 12, 0, 0, 0, time.UTC)
		old, err := testsite.NewSigner(&packet.Config{Time: func() time.Time { return made }, KeyLifetimeSecs: 10 * 86400})
		require.NoError(t, err)
		w.releases.Signer = old
		require.NoError(t, w.releases.AddArchive(product, pin, w.releases.File(paths.Archive)))
		w.cfg.SigningKey = old.Key
		requireFault(t, w.binaryError(), install.ErrBadSignature, "expired on 2021-04-29", "renewed key")

		renewed, err := old.Renewed()
		require.NoError(t, err)
		for _, key := range []string{
			old.Key + renewed,
			renewed + old.Key,
			"\ufeffOur keys:\r\n  " + strings.ReplaceAll(w.registry.Key+old.Key+renewed, "\n", "\r\n  "),
		} {
			w.dir, w.cfg.SigningKey = t.TempDir(), key
			w.binary()
		}
	})
}

func TestAwkwardMirrors(t *testing.T) {
	type handler = func(http.ResponseWriter, *http.Request) bool
	for name, setUp := range map[string]func(*testing.T, *world) handler{
		"chunked, as octet-stream": func(_ *testing.T, w *world) handler {
			return func(rw http.ResponseWriter, r *http.Request) bool {
				rw.Header().Set("Content-Type", "application/octet-stream")
				rw.(http.Flusher).Flush()
				_, _ = rw.Write(w.releases.File(r.URL.Path))
				return true
			}
		},
		"under a prefix, with a password": func(_ *testing.T, w *world) handler {
			w.cfg.Mirror = strings.Replace(w.releases.URL, "//", "//ci:p%40ss@", 1) + "/repo%20one/"
			return func(rw http.ResponseWriter, r *http.Request) bool {
				path, prefixed := strings.CutPrefix(r.URL.Path, "/repo one")
				if _, password, _ := r.BasicAuth(); password != "p@ss" || !prefixed {
					rw.WriteHeader(http.StatusUnauthorized)
				}
				_, _ = rw.Write(w.releases.File(path))
				return true
			}
		},
		"with a token": func(_ *testing.T, w *world) handler {
			w.cfg.Credentials = map[string]string{strings.TrimPrefix(w.releases.URL, "http://"): "p@ss\n"}
			return func(rw http.ResponseWriter, r *http.Request) bool {
				refuse := r.Header.Get("Authorization") != "Bearer p@ss"
				if refuse {
					rw.WriteHeader(http.StatusUnauthorized)
				}
				return refuse
			}
		},
		"busy, then breaking off": func(_ *testing.T, w *world) handler {
			var tries atomic.Int32
			return func(rw http.ResponseWriter, r *http.Request) bool {
				content := w.releases.File(r.URL.Path)
				if len(content) < 1e5 || tries.Add(1) > 2 {
					return false
				}
				if rw.Header().Set("Content-Length", fmt.Sprint(len(content))); tries.Load() == 1 {
					rw.WriteHeader(http.StatusServiceUnavailable)
				}
				_, _ = rw.Write(content[:1e5])
				return true
			}
		},
		"behind a proxy": func(t *testing.T, w *world) handler {
			proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				_, _ = rw.Write(w.releases.File(r.URL.Path))
			}))
			t.Cleanup(proxy.Close)
			address, err := url.Parse(proxy.URL)
			require.NoError(t, err)
			w.cfg.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address)}}
			return func(rw http.ResponseWriter, _ *http.Request) bool { rw.WriteHeader(http.StatusForbidden); return true }
		},
		"with a private CA": func(t *testing.T, w *world) handler {
			w.registry.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				_, _ = rw.Write(w.releases.File(r.URL.Path))
				return true
			})
			w.cfg.Mirror, w.cfg.HTTPClient = w.registry.URL, nil
			requireFault(t, w.binaryError(), install.ErrDownloadFailed, "certificate")
			w.cfg.HTTPClient = w.registry.Client()
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProduct(t, func(t *testing.T, w *world, _ string, _ releaseserver.Paths) {
				w.releases.Intercept(setUp(t, w))
				b := w.binary()
				told := fmt.Sprint(w.events) + string(readFile(t, filepath.Dir(b.Path)+".json"))
				assert.NotRegexp(t, `p(@|%40)ss`, told)
			})
		})
	}
}

func TestCancelLeavesNothing(t *testing.T) {
	eachProduct(t, func(t *testing.T, w *world, _ string, paths releaseserver.Paths) {
		w.releases.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != paths.Archive {
				return false
			}
			_, _ = rw.Write(make([]byte, 1e5))
			<-r.Context().Done()
			return true
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		downloading := make(chan struct{}, 1)
		w.cfg.OnEvent = func(got context.Context, _ install.Event) {
			assert.Same(t, ctx, got)
			select {
			case downloading <- struct{}{}:
			default:
			}
		}
		first, failed := w.installer(), make(chan error)
		go func() { _, err := first.Binary(ctx); failed <- err }()
		<-downloading

		brief, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer stop()
		_, err := w.installer().Binary(brief)
		requireFault(t, err, install.ErrCanceled)
		require.ErrorIs(t, err, context.DeadlineExceeded, "waiting for the lock")

		cancel()
		err = <-failed
		requireFault(t, err, install.ErrCanceled)
		require.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, w.stored())
	})
}

func TestPremountedBinaries(t *testing.T) {
	name := releaseserver.Executable("terraform")
	for binary, marker := range map[string]string{
		name:                        ".terraform-source",
		".terraform-global/" + name: ".terraform-global/.terraform-ready",
	} {
		for _, elsewhere := range []bool{false, true} {
			t.Run(fmt.Sprint(binary, " elsewhere=", elsewhere), func(t *testing.T) {
				t.Parallel()
				w := stocked(t)
				volume := w.dir
				if elsewhere {
					volume = t.TempDir()
					w.cfg.From = volume
				}
				writeFile(t, filepath.Join(volume, marker), []byte("ready"), 0o644)
				path := writeFile(t, filepath.Join(volume, binary), stubBinary("Terraform", "1.5.7"), 0o755)
				requireFault(t, w.binaryError(), install.ErrVersionMismatch, path+" is Terraform 1.5.7, but Terraform "+pin+" is pinned")
				writeFile(t, path, stubBinary("OpenTofu", pin), 0o755)
				requireFault(t, w.binaryError(), install.ErrVersionMismatch, "is OpenTofu "+pin)

				writeFile(t, path, stubBinary("Terraform", pin), 0o755)
				checked, err := w.installer().Check(t.Context())
				require.NoError(t, err)
				assert.Equal(t, path, checked.Path)
				adopted := w.binary()
				assert.Equal(t, checked.SHA256, adopted.SHA256)
				require.NoError(t, os.Remove(path))
				assert.Equal(t, adopted, w.binary())
				assert.Empty(t, w.requests())
			})
		}
	}
}

func TestNoDownloadIsSilent(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	marker := writeFile(t, filepath.Join(w.dir, ".terraform-source"), []byte("pre-mounted"), 0o644)
	w.binary()
	assert.Contains(t, w.said(install.Fallback), "there is no binary beside "+marker)

	w.dir = t.TempDir()
	path := writeFile(t, filepath.Join(w.dir, releaseserver.Executable("terraform")), []byte("<html>"), 0o755)
	w.binary()
	assert.Contains(t, w.said(install.Fallback), path+" is an HTML page")
}

func TestAbsenceIsExplainedWithoutWritingOrAsking(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	name := releaseserver.Executable("terraform")
	paths := []string{filepath.Join(w.dir, "bin", "terraform", pin), filepath.Join(w.dir, name), filepath.Join(w.dir, ".terraform-global", name)}
	_, err := w.installer().Check(t.Context())
	requireFault(t, err, install.ErrNotReady, paths...)
	_, err = w.installer().CheckProviders(t.Context(), needs(""))
	requireFault(t, err, install.ErrNotReady, widget, "tfsafe install")

	w.cfg.From = filepath.Join(t.TempDir(), "absent")
	requireFault(t, w.binaryError(), install.ErrNotReady, w.cfg.From)

	w.cfg.From, w.cfg.Offline, w.cfg.ProviderMirrors = "", true, []string{w.registry.MirrorURL}
	requireFault(t, w.binaryError(), install.ErrNotReady, paths...)
	requireFault(t, w.providerError(locked(t, "1.0.0")), install.ErrNotReady, widget, w.dir)
	assert.Empty(t, w.requests())
	assert.NoDirExists(t, w.dir)
}

func TestAShimIsNotAdopted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cfg.From = writeFile(t, filepath.Join(t.TempDir(), "terraform"), []byte("#!/bin/sh\necho Terraform v"+pin), 0o755)
	requireFault(t, w.binaryError(), install.ErrCorruptBinary, "is a script")
}

func TestANewerFormatIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	w := stocked(t)
	marker := filepath.Dir(w.binary().Path) + ".json"
	w.provider(needs(""))
	writeFile(t, marker, []byte(`{"format": 2, "files": "elsewhere"}`), 0o644)
	writeFile(t, filepath.Join(w.dir, "providers", ".format"), []byte("2\n"), 0o644)
	before := w.stored()
	requireFault(t, w.binaryError(), install.ErrInvalid, "format 2", "upgrade tfsafe")
	requireFault(t, w.providerError(prefers("1.0.0")), install.ErrInvalid, "format 2")
	_, err := install.Prune(t.Context(), w.dir, install.PruneOptions{})
	requireFault(t, err, install.ErrInvalid, "format 2")
	assert.Equal(t, before, w.stored())
}

func TestBadConfigurations(t *testing.T) {
	for phrase, cfg := range map[string]install.Config{
		`must be exact, such as 1.14.9, and is ""`: {},
		`is "latest"`:                           {Version: "latest"},
		`is "1.14"`:                             {Version: "1.14"},
		`is "1.0.0-a/../../b"`:                  {Version: "1.0.0-a/../../b"},
		`the product "tofu" is unknown`:         {Version: pin, Product: "tofu"},
		"the mirror is not a valid":             {Version: pin, Mirror: "https://ci:hunter2%@127.0.0.1"},
		"armoured OpenPGP public key":           {Version: pin, SigningKey: "key.asc"},
		"http://mirror.invalid/ must use https": {Version: pin, ProviderMirrors: []string{"http://ci:hunter2@mirror.invalid"}},
		"a provider mirror is empty":            {Version: pin, ProviderMirrors: []string{""}},
		"not by URL":                            {Version: pin, Credentials: map[string]string{"https://ci:hunter2@host.invalid": "x"}},
		"control character":                     {Version: pin, Credentials: map[string]string{"host.invalid": "hunter2\r\nX: y"}},
		"reading the CLI configuration":         {Version: pin, CLIConfig: "absent.tfrc"},
	} {
		_, err := install.New(t.TempDir(), cfg)
		requireFault(t, err, install.ErrInvalid, phrase)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := install.New("", install.Config{Version: pin})
	requireFault(t, err, install.ErrInvalid, "no directory")
}
