package release

import (
	"context"
	_ "embed" // for the key
	"fmt"
	"runtime"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/signature"
)

// openTofuKey is the public key that OpenTofu publishes as opentofu.asc.
//
//go:embed opentofu.asc
var openTofuKey string

// OpenTofu finds a release's archives for this platform.
func (s Site) OpenTofu(ctx context.Context, version string) ([]Archive, error) {
	keys := s.Keys
	if keys == nil {
		var err error
		if keys, err = signature.ParseKeys(openTofuKey); err != nil {
			return nil, fault.BadSignature.Errorf("the built-in key: %w", err)
		}
	}
	dir := s.URL.JoinPath("v" + version)
	sumsURL := dir.JoinPath("tofu_" + version + "_SHA256SUMS")
	sums, err := s.document(ctx, sumsURL)
	if download.NotFound(err) {
		return nil, fmt.Errorf("there is no OpenTofu %s at this site: %w", version, err)
	} else if err != nil {
		return nil, err
	}
	// The file that ends in .sig is cosign's.
	sig, err := s.document(ctx, dir.JoinPath("tofu_"+version+"_SHA256SUMS.gpgsig"))
	if err != nil {
		return nil, err
	}
	if err := keys.Verify(sums, sig); err != nil {
		return nil, badSignature(sumsURL, err)
	}
	var archives []Archive
	stem := fmt.Sprintf("tofu_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	for _, name := range []string{stem + ".tar.gz", stem + ".zip"} {
		if sum, ok := signature.Checksum(sums, name); ok {
			archives = append(archives, Archive{dir.JoinPath(name), sum})
		}
	}
	if len(archives) == 0 {
		return nil, fault.VersionMismatch.Errorf("the signed checksums in %s are for another release or platform: they do not list %s.tar.gz",
			download.Display(sumsURL), stem)
	}
	return archives, nil
}
