package source

import (
	"context"
	"crypto"
	_ "crypto/md5"    // for crypto.MD5
	_ "crypto/sha1"   // for crypto.SHA1
	_ "crypto/sha256" // for crypto.SHA256
	_ "crypto/sha512" // for crypto.SHA512
	"encoding/hex"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
)

var (
	algorithms = map[string]crypto.Hash{"md5": crypto.MD5, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha512": crypto.SHA512}
	// The lines of a file of checksums: "SHA256 (name) = sum", or "sum  name" where the name is optional.
	bsdLine = regexp.MustCompile(`^(\w+) \((.+)\) = (\w+)$`)
	gnuLine = regexp.MustCompile(`^(\w+)(?:\s+[*?]?(.+))?$`)
)

// checksum is what an archive must hash to. An empty sum allows anything.
type checksum struct {
	algorithm crypto.Hash
	sum       string
}

// parseChecksum reads "sha256:sum", or a bare sum whose length tells the algorithm.
func parseChecksum(text string) (checksum, bool) {
	text = strings.ToLower(text)
	for name, algorithm := range algorithms {
		sum := strings.TrimPrefix(text, name+":")
		if raw, err := hex.DecodeString(sum); err == nil && len(raw) == algorithm.Size() {
			return checksum{algorithm, sum}, true
		}
	}
	return checksum{}, false
}

// checksumOf returns what the address's checksum parameter asks for.
func (f Fetcher) checksumOf(ctx context.Context, a address) (checksum, error) {
	text := a.options.Get("checksum")
	if text == "" {
		return checksum{algorithm: crypto.SHA256}, nil
	}
	if list, ok := strings.CutPrefix(text, "file:"); ok {
		return f.listedChecksum(ctx, list, a.location)
	}
	c, ok := parseChecksum(text)
	if !ok {
		return c, fault.Invalid.Errorf("an archive's checksum must be md5:, sha1:, sha256: or sha512: and that sum in hexadecimal, " +
			"or file: and the URL of a list of sums")
	}
	return c, nil
}

// listedChecksum looks an archive up in a file of checksums.
func (f Fetcher) listedChecksum(ctx context.Context, list, archive string) (checksum, error) {
	text, err := f.readList(ctx, list)
	if err != nil {
		return checksum{}, err
	}
	full := pathOf(archive)
	relative, _ := filepath.Rel(path.Dir(pathOf(list)), full)
	names := []string{path.Base(full), filepath.ToSlash(relative), full, ""}
	for line := range strings.Lines(string(text)) {
		var name, sum string
		if match := bsdLine.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			name, sum = match[2], match[1]+":"+match[3]
		} else if match := gnuLine.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			name, sum = match[2], match[1]
		}
		if c, ok := parseChecksum(sum); ok && slices.Contains(names, strings.TrimPrefix(name, "./")) {
			return c, nil
		}
	}
	return checksum{}, fault.DownloadFailed.Errorf("%s has no checksum for %s: check the source's checksum parameter", redact.URL(list), names[0])
}

func (f Fetcher) readList(ctx context.Context, list string) ([]byte, error) {
	if !httpScheme.MatchString(list) {
		name := filePath(list, runtime.GOOS)
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			return nil, fault.Invalid.Errorf("there is no file of checksums %q: give a path or an HTTP URL", redact.URL(list))
		}
		return os.ReadFile(name)
	}
	request, err := f.request(ctx, list)
	if err != nil {
		return nil, err
	}
	return f.downloader().Bytes(ctx, request)
}

// pathOf returns the slash-separated path in a URL or a file's name.
func pathOf(location string) string {
	if u, err := url.Parse(location); err == nil && u.Host != "" {
		return u.Path
	}
	return filepath.ToSlash(filePath(location, runtime.GOOS))
}

func hashFile(name string, algorithm crypto.Hash) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := algorithm.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
