package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"strings"

	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
	"github.com/tfsafe/tfsafe/internal/fetch/signature"
)

// Terraform finds a release's archive for this platform.
//
// hc-install, which carries HashiCorp's key, reads the release and verifies its
// signature. It is stopped when it then asks for the archive: from there on it
// loses errors, skips bad names in silence, knows no size limit, and leaves the
// download in the system's temporary directory if it is killed.
func (s Site) Terraform(ctx context.Context, version string) ([]Archive, error) {
	parsed, err := goversion.NewVersion(version)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	g := &guard{site: s, version: version}
	installer := releases.ExactVersion{
		Product:    product.Terraform,
		Version:    parsed,
		InstallDir: "never-written",
		Timeout:    math.MaxInt64,
		ApiBaseURL: "https://site.invalid", // the guard supplies the real one, and its password
		HTTPClient: &http.Client{Transport: g},
	}
	if s.Keys != nil {
		if installer.ArmoredPublicKey, err = s.Keys.Armor(); err != nil {
			return nil, fault.Invalid.Errorf("the key cannot be used: %w", err)
		}
	}
	_, err = installer.Install(ctx)
	switch {
	case g.err != nil:
		return nil, g.err
	case g.archiveURL != nil:
		return g.archives()
	case g.sumsURL == nil:
		return nil, badSignature(g.indexURL, err)
	}
	if s.Keys != nil { // we can say more than hc-install does
		if cause := s.Keys.Verify(g.sums, g.signature); cause != nil {
			return nil, badSignature(g.sumsURL, cause)
		}
	}
	if _, err := g.checksum(); err != nil {
		return nil, err
	}
	if errors.Is(err, pgperrors.ErrKeyExpired) {
		err = errors.New("the built-in key has expired (the copy in hc-install v0.10.0 ran until 2030-03-01)")
	}
	return nil, badSignature(g.sumsURL, err)
}

// guard is hc-install's only way to the network. It adds retries, limits and
// credentials, and keeps the cause of a failure.
type guard struct {
	site    Site
	version string

	indexURL, sumsURL, archiveURL *url.URL
	sums, signature               []byte
	err                           error
}

var errTakenOver = errors.New("tfsafe downloads the archive")

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	target := g.site.URL.JoinPath(req.URL.Path)
	if strings.HasSuffix(target.Path, ".zip") || (g.sumsURL != nil && g.signature != nil) {
		g.archiveURL = target
		return nil, errTakenOver
	}
	body, err := g.site.document(req.Context(), target)
	switch {
	case g.indexURL == nil && download.NotFound(err):
		err = fmt.Errorf("there is no Terraform %s at this site: %w", g.version, err)
	case err != nil:
	case g.indexURL == nil:
		g.indexURL = target
		err = g.checkIndex(body)
	case strings.HasSuffix(target.Path, ".sig"):
		g.signature = append([]byte{}, body...)
	default:
		g.sumsURL, g.sums = target, body
	}
	if g.err = err; err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}}, // whatever the mirror called it
		Body:       io.NopCloser(bytes.NewReader(body)),
	}, nil
}

func (g *guard) filename() string {
	return fmt.Sprintf("terraform_%s_%s_%s.zip", g.version, runtime.GOOS, runtime.GOARCH)
}

func (g *guard) checkIndex(body []byte) error {
	var index struct {
		Version string
		Builds  []*struct{ OS, Arch, Filename string }
	}
	name := download.Display(g.indexURL)
	if json.Unmarshal(body, &index) != nil || index.Version == "" {
		return fault.DownloadFailed.Errorf("%s is %s, not a release index", name, execformat.Describe(body))
	}
	if index.Version != g.version {
		return fault.VersionMismatch.Errorf("%s is the index of Terraform %s, not %s: put the right index on the mirror", name, index.Version, g.version)
	}
	for _, build := range index.Builds {
		if build == nil {
			return fault.DownloadFailed.Errorf("%s is not a release index: it lists a null build", name)
		}
		if build.OS == runtime.GOOS && build.Arch == runtime.GOARCH && strings.HasSuffix(build.Filename, "zip") {
			return nil
		}
	}
	return fault.DownloadFailed.Errorf("%s lists no build of Terraform %s for %s_%s", name, g.version, runtime.GOOS, runtime.GOARCH)
}

// checksum ties the archive to the version by its name, since the index is not signed.
func (g *guard) checksum() (string, error) {
	sum, ok := signature.Checksum(g.sums, g.filename())
	if !ok {
		return "", fault.VersionMismatch.Errorf("the checksums in %s are for another release: they do not list %s",
			download.Display(g.sumsURL), g.filename())
	}
	return sum, nil
}

func (g *guard) archives() ([]Archive, error) {
	if g.sumsURL == nil || g.signature == nil {
		return nil, badSignature(g.indexURL, errors.New("hc-install asked for the archive before it had verified them"))
	}
	sum, err := g.checksum()
	if err != nil {
		return nil, err
	}
	// The usual place comes first: where a mirror under a path prefix rewrites
	// the index's links, hc-install doubles that prefix.
	usual := g.site.URL.JoinPath("terraform", g.version, g.filename())
	if usual.String() == g.archiveURL.String() {
		return []Archive{{usual, sum}}, nil
	}
	return []Archive{{usual, sum}, {g.archiveURL, sum}}, nil
}
