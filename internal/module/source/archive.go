package source

import (
	"context"
	"os"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

// fromArchive unpacks a file or a URL, unless the URL points elsewhere.
func (f Fetcher) fromArchive(ctx context.Context, a address) (*pointer, error) {
	pinned, err := f.checksumOf(ctx, a)
	if err != nil || pinned.sum != "" && f.has(ctx, "archive", pinned.sum) {
		return nil, err
	}
	file, name, reason := a.location, a.location, fault.Invalid
	if a.kind == web {
		request, err := f.request(ctx, a.location)
		if err != nil {
			return nil, err
		}
		file, name, reason = f.path("source.archive"), download.Display(request.URL), fault.DownloadFailed
		_ = os.Remove(file)
		defer os.Remove(file)
		if next, err := f.downloadOrPointer(ctx, a, request, file); next != nil || err != nil {
			return next, err
		}
	}
	sum, err := hashFile(file, pinned.algorithm)
	switch {
	case err != nil:
		return nil, reason.Wrap(err)
	case pinned.sum != "" && sum != pinned.sum:
		return nil, fault.DownloadFailed.Errorf("%s has the checksum %s, and the source asks for %s", name, sum, pinned.sum)
	case f.has(ctx, "archive", sum):
		return nil, nil
	}
	return nil, f.replace(ctx, func(dir string) error {
		_, err := archive.Extract(ctx, file, dir, archive.Options{LaterWins: true})
		if archive.IsBad(err) {
			return reason.Errorf("%s %w; a source is a directory, an archive, a URL that points to one, or starts with git::", name, err)
		}
		return err
	}, "archive", sum)
}
