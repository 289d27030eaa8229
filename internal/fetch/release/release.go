// Package release downloads Terraform and OpenTofu archives, and checks them
// against their signed checksums.
package release

import (
	"context"
	"net/url"
	"os"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/signature"
)

// The official sites.
const (
	TerraformSite = "https://releases.hashicorp.com"
	OpenTofuSite  = "https://github.com/opentofu/opentofu/releases/download"
)

// Site is a place that serves releases.
type Site struct {
	Client *download.Client
	// Request has the site's base URL and its token. Its callbacks are for the archive.
	download.Request
	// Keys replaces the product's own, if set.
	Keys *signature.Keys
}

// Archive is a file that a verified signature vouches for.
type Archive struct {
	URL    *url.URL
	SHA256 string
}

func (s Site) document(ctx context.Context, u *url.URL) ([]byte, error) {
	return s.Client.Bytes(ctx, download.Request{URL: u, Token: s.Token, OnRetry: s.OnRetry})
}

// Unpack downloads the first of the archives that the site has to the path
// scratch, and extracts the named file into dir. It returns where that came from.
func (s Site) Unpack(ctx context.Context, archives []Archive, scratch, dir, name string) (file archive.File, origin string, err error) {
	defer os.Remove(scratch)
	var chosen Archive
	var sum string
	for _, chosen = range archives {
		request := s.Request
		request.URL = chosen.URL
		if sum, err = s.Client.File(ctx, request, scratch); !download.NotFound(err) {
			break
		}
	}
	if err != nil {
		return file, "", err
	}
	origin = download.Display(chosen.URL)
	if sum != chosen.SHA256 {
		return file, "", fault.CorruptBinary.Errorf("%s has the wrong checksum: it %s, and its SHA-256 is %s, not the signed %s",
			origin, archive.Diagnose(scratch), sum, chosen.SHA256)
	}
	files, err := archive.Extract(ctx, scratch, dir, archive.Options{Only: name, NoLinks: true, MaxBytes: 1 << 30})
	switch {
	case archive.IsBad(err):
		return file, "", fault.CorruptBinary.Errorf("%s %w", origin, err)
	case err != nil:
		return file, "", err
	case len(files) == 0:
		return file, "", fault.CorruptBinary.Errorf("%s holds no file named %s", origin, name)
	}
	return files[0], origin, nil
}

func badSignature(sums *url.URL, cause error) error {
	return fault.BadSignature.Errorf("the checksums in %s cannot be trusted: %w; "+
		"if the publisher has a new or renewed key, or the mirror has its own, set it as the key", download.Display(sums), cause)
}
