package providersource

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// Unpacked is a package on the local disk. Its source's hashes have been
// checked only as far as was needed to unpack it safely.
type Unpacked struct {
	Files []archive.File
	// Hashes holds the files' h1: hash, and then any hashes of their archive.
	Hashes []string
}

// Unpack copies or extracts the package into the stage, hashing as it goes.
// The request supplies a download's callbacks. A fault of the package has a
// reason, and a fault of the local disk has none.
func (p Package) Unpack(ctx context.Context, client *download.Client, request download.Request, stage pkgstore.Stage) (Unpacked, error) {
	if p.Dir != "" {
		files, err := archive.CopyDir(ctx, p.Dir, stage.Dir)
		return Unpacked{files, []string{h1(files)}}, p.blame(err)
	}
	zip, sum, err := p.obtain(ctx, client, request, stage.Archive)
	if err != nil {
		return Unpacked{}, err
	}
	defer os.Remove(stage.Archive)
	zh := "zh:" + sum
	if slices.ContainsFunc(p.Hashes, isZH) && !slices.ContainsFunc(p.Hashes, isH1) && !slices.Contains(p.Hashes, zh) {
		return Unpacked{}, fault.CorruptProvider.Errorf("%s has the wrong checksum: it %s, and its hash is %s, not %s",
			p, archive.Diagnose(zip), zh, strings.Join(p.Hashes, " or "))
	}
	files, err := archive.Extract(ctx, zip, stage.Dir, archive.Options{NoLinks: true})
	if err != nil {
		return Unpacked{}, p.blame(err)
	}
	unpacked := Unpacked{files, []string{h1(files), zh}}
	// Terraform's h1: of a zip also covers its directory entries, if it has any.
	if archive.HasDirectories(zip) {
		if hash, err := dirhash.HashZip(zip, dirhash.Hash1); err == nil {
			unpacked.Hashes = append(unpacked.Hashes, hash)
		}
	}
	return unpacked, nil
}

func (p Package) obtain(ctx context.Context, client *download.Client, request download.Request, scratch string) (zip, sum string, err error) {
	if p.URL != nil {
		if request.URL, err = download.WithNetrc(p.URL, os.Getenv); err != nil {
			return "", "", err
		}
		sum, err = client.File(ctx, request, scratch)
		return scratch, sum, err
	}
	if sum, err = pkgstore.HashFile(ctx, p.Zip); err != nil && ctx.Err() == nil {
		err = fault.CorruptProvider.Errorf("%s cannot be read: %w", p, err)
	}
	return p.Zip, sum, err
}

func (p Package) blame(err error) error {
	if archive.IsBad(err) {
		return fault.CorruptProvider.Errorf("%s %w", p, err)
	}
	return err
}

// h1 is dirhash.Hash1 over digests that are known already, which spares
// reading a provider of a gigabyte twice.
func h1(files []archive.File) string {
	summary := sha256.New()
	for _, file := range slices.SortedFunc(slices.Values(files), func(a, b archive.File) int { return strings.Compare(a.Name, b.Name) }) {
		fmt.Fprintf(summary, "%s  %s\n", file.SHA256, file.Name)
	}
	return "h1:" + base64.StdEncoding.EncodeToString(summary.Sum(nil))
}

// Executable returns the file that Terraform would start for a provider type.
func (u Unpacked) Executable(providerType string) (found archive.File, ok bool) {
	for _, file := range u.Files {
		rest, prefixed := strings.CutPrefix(file.Name, "terraform-provider-"+providerType)
		named := prefixed && (rest == "" || rest[0] == '_' || rest[0] == '.') && !strings.Contains(rest, "/")
		if named && (!ok || file.Name < found.Name) {
			found, ok = file, true
		}
	}
	return found, ok
}
