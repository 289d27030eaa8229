package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

func (f Fetcher) fromArchive(ctx context.Context, a address) error {
	pinned := strings.ToLower(strings.TrimPrefix(a.options.Get("checksum"), "sha256:"))
	if pinned != "" && len(pinned) != 2*sha256.Size {
		return fault.Invalid.Errorf("an archive's checksum must be sha256: and 64 hexadecimal digits")
	}
	if pinned != "" && f.has("archive", pinned) {
		return nil
	}
	file, name, reason := a.location, a.location, fault.Invalid
	var sum string
	var err error
	if a.kind == web {
		request, requestErr := f.request(a.location)
		if requestErr != nil {
			return requestErr
		}
		file, name, reason = filepath.Join(f.Dir, "source.archive"), download.Display(request.URL), fault.DownloadFailed
		_ = os.Remove(file)
		defer os.Remove(file)
		sum, err = f.downloader().File(ctx, request, file)
	} else {
		sum, err = hashFile(file)
	}
	switch {
	case err != nil:
		return err
	case pinned != "" && sum != pinned:
		return fault.DownloadFailed.Errorf("%s has the checksum %s, and the source asks for %s", name, sum, pinned)
	case f.has("archive", sum):
		return nil
	}
	return f.replace(func(dir string) error {
		_, err := archive.Extract(ctx, file, dir, archive.Options{})
		if _, bad := errors.AsType[*archive.Error](err); bad {
			return reason.Errorf("%s %w; a source is a directory, a zip or tar.gz file, or starts with git::", name, err)
		}
		return err
	}, "archive", sum)
}

func (f Fetcher) request(location string) (download.Request, error) {
	u, err := url.Parse(location)
	if err != nil {
		return download.Request{}, fault.Invalid.Errorf("the source is not a valid URL: percent-encode its special characters")
	}
	request, longest := download.Request{URL: u, Limit: download.ArchiveLimit}, 0
	own := u.User
	for key, credential := range f.Credentials {
		if prefix := prefixOf(key); own == nil && strings.HasPrefix(location, prefix) && len(prefix) > longest {
			longest, request.Token, u.User = len(prefix), credential, nil
			if user, password, ok := strings.Cut(credential, ":"); ok {
				request.Token, u.User = "", url.UserPassword(user, password)
			}
		}
	}
	return request, nil
}

func hashFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", fault.Invalid.Wrap(err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
