package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/archive"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/redact"
)

const (
	pointerHeader = "X-Terraform-Get"
	maxHops       = 10
	maxPageHead   = 1 << 20
)

var (
	relativeURL = regexp.MustCompile(`^\.{0,2}/`)
	// archiveSuffix matches the endings for which Terraform expects no pointer.
	archiveSuffix = regexp.MustCompile(`\.(zip|gz|tgz|bz2|tbz2|xz|txz)$`)
)

// pointer is a server's answer that a module is at another address.
type pointer struct {
	from *url.URL
	to   string
}

// follow fetches what p points at. That address gets its own login, if any.
func (f Fetcher) follow(ctx context.Context, p pointer, hops int) (subdir string, err error) {
	if hops == maxHops {
		return "", fault.DownloadFailed.Errorf("%s still points elsewhere after %d steps: check the server for a loop", download.Display(p.from), maxHops)
	}
	if u, err := p.from.Parse(p.to); err == nil && relativeURL.MatchString(p.to) {
		p.to = u.String()
	}
	a, err := parse(p.to)
	if err != nil {
		return "", err
	}
	if a.kind == local {
		return "", fault.DownloadFailed.Errorf("%s points at a path on this machine: it must give a URL or a git address", download.Display(p.from))
	}
	subdir, err = f.fetch(ctx, a, hops+1)
	return subdir, redact.New(redact.InURL(p.to)).Error(err)
}

// downloadOrPointer saves a URL's archive in file, or returns where the URL points.
func (f Fetcher) downloadOrPointer(ctx context.Context, a address, request download.Request, file string) (*pointer, error) {
	name := request.URL.Path
	if kind := a.options.Get("archive"); kind != "" {
		name = "." + kind
	}
	if !archiveSuffix.MatchString(name) && a.options.Get("checksum") == "" {
		to, err := f.ask(ctx, request, file)
		if to != "" {
			from, err := url.Parse(a.location) // without the login that request added
			return &pointer{from, to}, err
		}
		// Unlike Terraform, tfsafe takes an archive under any name. If its URL is
		// signed, the server may have refused the added parameter.
		status, answered := errors.AsType[*download.StatusError](err)
		refused := answered && status.Code < http.StatusInternalServerError && status.Code != http.StatusTooManyRequests
		if err != nil && !refused || archive.Is(file) {
			return nil, err
		}
	}
	_, err := f.downloader().File(ctx, request, file)
	return nil, err
}

// ask requests a URL as Terraform does one that is not an archive's. It saves the
// reply in file, and returns the address that the reply gives, if any.
func (f Fetcher) ask(ctx context.Context, request download.Request, file string) (to string, err error) {
	u := *request.URL
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&terraform-get=1", "&")
	request.URL, request.OnHeader = &u, func(header http.Header) { to = header.Get(pointerHeader) }
	if _, err := f.downloader().File(ctx, request, file); err != nil {
		return "", err
	}
	if archive.Is(file) {
		return to, nil
	}
	page, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer page.Close()
	return cmp.Or(to, metaPointer(io.LimitReader(page, maxPageHead))), nil
}

// metaPointer returns the content of the terraform-get tag in a page's head.
func metaPointer(page io.Reader) string {
	for tokens := html.NewTokenizer(page); tokens.Next() != html.ErrorToken; {
		tag := tokens.Token()
		if tag.Type == html.StartTagToken && tag.Data == "body" {
			break
		}
		attributes := map[string]string{}
		for _, attribute := range tag.Attr {
			attributes[attribute.Key] = attribute.Val
		}
		if tag.Data == "meta" && attributes["name"] == "terraform-get" {
			return attributes["content"]
		}
	}
	return ""
}
