// Package releaseserver is a release site for tests. It serves Terraform and
// OpenTofu on loopback, signed with a throw-away key, so that verification
// really runs. Give its URL and Key to install.Config as Mirror and SigningKey.
package releaseserver

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"runtime"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
)

// Server is a release site. Products are "terraform" and "opentofu".
type Server struct {
	*testsite.Site
	*testsite.Signer
}

// New starts an empty site. Close it when done.
func New() (*Server, error) {
	signer, err := testsite.NewSigner(nil)
	if err != nil {
		return nil, err
	}
	return &Server{testsite.New(false), signer}, nil
}

// AddFile releases the executable at path for this platform.
func (s *Server) AddFile(product, version, path string) error {
	binary, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return s.Add(product, version, binary)
}

// Add releases an executable for this platform, in place of any of that version.
func (s *Server) Add(product, version string, binary []byte) error {
	pack := testsite.Zip
	if product == "opentofu" {
		pack = testsite.TarGz
	}
	return s.AddArchive(product, version, pack(
		testsite.Entry{Name: "LICENSE.txt", Mode: 0o644, Content: []byte("A licence.\n")},
		testsite.Entry{Name: Executable(product), Mode: 0o755, Content: binary},
	))
}

// AddArchive signs and releases any bytes as the archive.
func (s *Server) AddArchive(product, version string, archive []byte) error {
	if product != "terraform" && product != "opentofu" {
		return fmt.Errorf("the product %q is unknown: use terraform or opentofu", product)
	}
	paths := PathsOf(product, version)
	if err := s.PutSigned(s.Signer, archive, paths.Archive, paths.Sums, paths.Signature); err != nil {
		return err
	}
	if paths.Index == "" {
		return nil
	}
	index, err := json.Marshal(map[string]any{
		"name": product, "version": version, "shasums": path.Base(paths.Sums),
		"shasums_signature": path.Base(paths.Signature), "shasums_signatures": []string{path.Base(paths.Signature)},
		"builds": []map[string]string{{
			"name": product, "version": version, "os": runtime.GOOS, "arch": runtime.GOARCH,
			"filename": path.Base(paths.Archive), "url": s.URL + paths.Archive,
		}},
	})
	s.Put(paths.Index, index)
	return err
}

// Paths are a release's files. OpenTofu has no Index.
type Paths struct{ Index, Sums, Signature, Archive string }

// PathsOf returns where a release is served.
func PathsOf(product, version string) Paths {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	if product == "opentofu" {
		stem := "/v" + version + "/tofu_" + version + "_"
		return Paths{"", stem + "SHA256SUMS", stem + "SHA256SUMS.gpgsig", stem + platform + ".tar.gz"}
	}
	dir := "/terraform/" + version + "/"
	stem := dir + "terraform_" + version + "_"
	return Paths{dir + "index.json", stem + "SHA256SUMS", stem + "SHA256SUMS.sig", stem + platform + ".zip"}
}

// Executable returns the name of a product's binary on this platform.
func Executable(product string) string {
	name := "terraform"
	if product == "opentofu" {
		name = "tofu"
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return name
}
