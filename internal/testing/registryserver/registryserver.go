// Package registryserver is a provider registry and network mirror for tests.
// It serves https on loopback, and signs with a throw-away key.
package registryserver

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Server offers each provider through both protocols. Providers are named by
// full address. The registry ignores the host; the mirror does not.
type Server struct {
	*testsite.Site
	*testsite.Signer
	// Host is the server's own name as a registry.
	Host string
	// MirrorURL is the base of the network mirror.
	MirrorURL string

	mu       sync.Mutex
	versions map[string][]string
}

// New starts an empty server. Close it when done.
func New() (*Server, error) {
	signer, err := testsite.NewSigner(nil)
	if err != nil {
		return nil, err
	}
	site := testsite.New(true)
	site.Put("/.well-known/terraform.json", []byte(`{"providers.v1": "/v1/providers/"}`))
	return &Server{Site: site, Signer: signer, Host: strings.TrimPrefix(site.URL, "https://"),
		MirrorURL: site.URL + "/mirror/", versions: map[string][]string{}}, nil
}

// CLIConfig returns a CLI configuration in which this server stands in for both
// default registries.
func (s *Server) CLIConfig() string {
	var text string
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		text += fmt.Sprintf("host %q {\n  services = { \"providers.v1\" = %q }\n}\n", host, s.URL+"/v1/providers/")
	}
	return text
}

// CertificatePEM returns the server's certificate, for SSL_CERT_FILE.
func (s *Server) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate()})
}

// AddFrom offers the one version of a provider that an unpacked mirror has, and
// returns that version.
func (s *Server) AddFrom(mirror, address string) (string, error) {
	files, _ := filepath.Glob(filepath.Join(mirror, "*", filepath.FromSlash(withoutHost(address)), "*", platform, "terraform-provider-*"))
	if len(files) != 1 {
		return "", fmt.Errorf("%s has %d executables of %s, not one", mirror, len(files), address)
	}
	binary, err := os.ReadFile(files[0])
	if err != nil {
		return "", err
	}
	version := filepath.Base(filepath.Dir(filepath.Dir(files[0])))
	return version, s.Add(address, version, binary)
}

// Add offers an executable for this platform, in place of any of that version.
func (s *Server) Add(address, version string, binary []byte) error {
	return s.AddArchive(address, version, testsite.Zip(testsite.Entry{Name: Executable(address, version), Mode: 0o755, Content: binary}))
}

// AddArchive signs and offers any bytes as the package.
func (s *Server) AddArchive(address, version string, archive []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths, sum := PathsOf(address, version), testsite.SHA256(archive)
	if err := s.PutSigned(s.Signer, archive, paths.Archive, paths.Sums, paths.Signature); err != nil {
		return err
	}

	type object = map[string]any
	if !slices.Contains(s.versions[address], version) {
		s.versions[address] = append(s.versions[address], version)
	}
	listed, indexed := []object{}, object{}
	for _, v := range s.versions[address] {
		listed = append(listed, object{"version": v, "protocols": []string{"5.0"},
			"platforms": []object{{"os": runtime.GOOS, "arch": runtime.GOARCH}}})
		indexed[v] = object{}
	}
	for name, document := range map[string]object{
		paths.Versions: {"versions": listed},
		paths.Download: {
			"protocols": []string{"5.0"}, "os": runtime.GOOS, "arch": runtime.GOARCH,
			"filename": path.Base(paths.Archive), "shasum": sum, "download_url": paths.Archive,
			"shasums_url": s.URL + paths.Sums, "shasums_signature_url": s.URL + paths.Signature,
			"signing_keys": object{"gpg_public_keys": []object{{"ascii_armor": s.Key}}},
		},
		paths.MirrorIndex:   {"versions": indexed},
		paths.MirrorVersion: {"archives": object{platform: object{"url": paths.Archive, "hashes": []string{"zh:" + sum}}}},
	} {
		text, err := json.Marshal(document)
		if err != nil {
			return err
		}
		s.Put(name, text)
	}
	return nil
}

// Paths are a provider's files on the server.
type Paths struct {
	Versions, Download         string
	MirrorIndex, MirrorVersion string
	Sums, Signature, Archive   string
}

// PathsOf returns where a version of a provider is served.
func PathsOf(address, version string) Paths {
	registry, mirror := "/v1/providers/"+withoutHost(address), "/mirror/"+address
	stem := "/files/" + withoutHost(address) + "/terraform-provider-" + path.Base(address) + "_" + version + "_"
	return Paths{
		Versions: registry + "/versions", Download: path.Join(registry, version, "download", runtime.GOOS, runtime.GOARCH),
		MirrorIndex: mirror + "/index.json", MirrorVersion: mirror + "/" + version + ".json",
		Sums: stem + "SHA256SUMS", Signature: stem + "SHA256SUMS.sig", Archive: stem + platform + ".zip",
	}
}

// Executable returns the usual name of a provider's binary on this platform.
func Executable(address, version string) string {
	name := "terraform-provider-" + path.Base(address) + "_v" + version
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return name
}

func withoutHost(address string) string {
	_, rest, _ := strings.Cut(address, "/")
	return rest
}
