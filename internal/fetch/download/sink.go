package download

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
)

// Limits for requests.
const (
	DocumentLimit = 32 << 20
	ArchiveLimit  = 2 << 30
)

// Bytes fetches a document, which must not be a web page: that would be a
// proxy's login form. Like the other methods it fails with the reason
// DownloadFailed or Canceled, and ignores the declared content type.
func (c *Client) Bytes(ctx context.Context, req Request) ([]byte, error) {
	body, _, err := c.Document(ctx, req)
	if err == nil && strings.HasPrefix(http.DetectContentType(body), "text/html") {
		return nil, fault.DownloadFailed.Errorf("%s is an HTML page: check the URL, the proxy and the credentials", Display(req.URL))
	}
	return body, err
}

// JSON fetches a document into v. It returns the URL against which the
// document's relative links are resolved.
func (c *Client) JSON(ctx context.Context, req Request, v any) (*url.URL, error) {
	body, source, err := c.Document(ctx, req)
	if err != nil {
		return nil, err
	}
	if !json.Valid(body) {
		return nil, fault.DownloadFailed.Errorf("%s is %s, not JSON", Display(req.URL), execformat.Describe(body))
	}
	if err := json.Unmarshal(body, v); err != nil {
		return nil, fault.DownloadFailed.Errorf("%s is not the expected document: %w", Display(req.URL), err)
	}
	return source, nil
}

// Document fetches whatever a URL holds, and returns the URL that redirects led to.
func (c *Client) Document(ctx context.Context, req Request) ([]byte, *url.URL, error) {
	req.Limit = cmp.Or(req.Limit, DocumentLimit)
	var body bytes.Buffer
	source, err := c.fetch(ctx, req, &sink{out: &body, rewind: func() error { body.Reset(); return nil }})
	return body.Bytes(), source, err
}

// File fetches into path, and returns the content's SHA-256 in hexadecimal. An
// error of the local disk has no reason. After any error the file is gone.
func (c *Client) File(ctx context.Context, req Request, path string) (string, error) {
	req.Limit = cmp.Or(req.Limit, ArchiveLimit)
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = c.fetch(ctx, req, &sink{out: io.MultiWriter(file, hash), exact: true, rewind: func() error {
		hash.Reset()
		_, err := file.Seek(0, io.SeekStart)
		return errors.Join(err, file.Truncate(0))
	}})
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path)
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// sink takes a body across attempts, resuming where the server allows.
type sink struct {
	out    io.Writer
	rewind func() error
	exact  bool // wants the bytes as stored, with no content encoding

	size int64
	etag string
	err  error // of the local disk
}

func (s *sink) resumable() bool { return s.exact && s.size > 0 && strings.HasPrefix(s.etag, `"`) }

func (s *sink) prepare(header http.Header) {
	if s.exact {
		header.Set("Accept-Encoding", "identity")
	}
	if s.resumable() {
		header.Set("Range", fmt.Sprintf("bytes=%d-", s.size))
		header.Set("If-Range", s.etag)
	}
}

func (s *sink) begin(resp *http.Response) error {
	ranged := resp.StatusCode == http.StatusPartialContent || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable
	switch {
	case resp.StatusCode/100 == 2 && !ranged:
		s.size, s.etag, s.err = 0, resp.Header.Get("ETag"), s.rewind()
		return s.err
	case !ranged || !s.resumable():
		return statusError(resp)
	case strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", s.size)):
		return nil
	default:
		s.etag = ""
		return errors.New("the server could not resume")
	}
}

func (s *sink) write(p []byte) {
	var n int
	n, s.err = s.out.Write(p)
	s.size += int64(n)
}
