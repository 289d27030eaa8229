package install

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/providersource"
	"github.com/tfsafe/tfsafe/internal/fetch/release"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Product is Terraform or OpenTofu. The zero value means Terraform.
type Product string

// The products.
const (
	Terraform Product = "terraform"
	OpenTofu  Product = "opentofu"
)

// Config says what to install and where it comes from. Only Version is required.
type Config struct {
	// Product is Terraform unless set.
	Product Product
	// Version is exact, such as "1.14.9". ResolveVersion finds one for a module.
	Version string
	// From names a local binary to adopt, or a directory that holds one. When it
	// is set the binary is never downloaded. It is trusted without a signature,
	// but must be whole and of the pinned product and version.
	From string
	// Mirror is the base URL of a copy of the product's release site. It may
	// hold a user name and password.
	Mirror string
	// SigningKey replaces the product's signing key. It is one or more armoured OpenPGP
	// public key blocks. Verification cannot be turned off.
	SigningKey string
	// Offline forbids all use of the network. From and mirror directories still work.
	Offline bool
	// HTTPClient makes every request; use it for a private CA or a proxy. By
	// default the proxy variables and the system's certificates apply.
	HTTPClient *http.Client

	// ProviderMirrors are directories, packed or unpacked, and https URLs of
	// network mirrors, tried in order. When it is set, no registry is asked and
	// the provider_installation block of CLIConfig is not used.
	ProviderMirrors []string
	// Credentials maps the host of a registry or mirror to its token. The
	// environment is never searched for tokens. As for Terraform, the download of a
	// provider's package uses its host's login in the user's netrc file.
	Credentials map[string]string
	// CLIConfig is the path of a Terraform CLI configuration file. Its
	// credentials, credentials_helper, host and provider_installation blocks are
	// used. It is read again before each download, so tokens can be rotated.
	CLIConfig string
	// CLIConfigData is the content of such a file, in place of CLIConfig.
	CLIConfigData []byte

	// OnEvent is called on the goroutine, and with the context, of the call that
	// does the work. It must not call the Installer.
	OnEvent func(context.Context, Event)
}

// Format implements [fmt.Formatter], so that no verb prints a login.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "install of %s %s", cmp.Or(c.Product, Terraform), c.Version)
}

// LogValue implements [slog.LogValuer].
func (c Config) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// traits are what differs between the products.
type traits struct {
	title       string // as its version command prints it
	command     string
	site        string
	registry    string
	versionFile string
	pin         string
	find        func(release.Site, context.Context, string) ([]release.Archive, error)
}

func (p Product) traits() (traits, error) {
	switch p {
	case Terraform, "":
		return traits{"Terraform", "terraform", release.TerraformSite, providersource.TerraformHost,
			".terraform-version", "1.14.9", release.Site.Terraform}, nil
	case OpenTofu:
		return traits{"OpenTofu", "tofu", release.OpenTofuSite, providersource.OpenTofuHost,
			".opentofu-version", "1.11.5", release.Site.OpenTofu}, nil
	default:
		return traits{}, fault.Invalid.Errorf("the product %q is unknown: use %q or %q", p, Terraform, OpenTofu)
	}
}

func (t traits) executable() string {
	if runtime.GOOS == "windows" {
		return t.command + ".exe"
	}
	return t.command
}

var exactVersion = regexp.MustCompile(`^(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// exact returns text as an exact version, which is then safe in paths and URLs.
func exact(text string) (string, bool) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "v")
	return text, len(text) <= 64 && exactVersion.MatchString(text)
}

// parseSite does not quote a bad URL, which may hold a password.
func parseSite(what, text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return nil, fault.Invalid.Errorf("the %s is not a valid http or https URL (special characters in a password need %%-escapes)", what)
	}
	u.Path = cmp.Or(u.Path, "/")
	return u, nil
}

// parseProviderMirror insists on TLS, because a mirror's packages are not signed.
func parseProviderMirror(text string) (*url.URL, error) {
	u, err := parseSite("provider mirror", text)
	if err == nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return nil, fault.Invalid.Errorf("the provider mirror %s must use https", download.Display(u))
	}
	return u, err
}

func mirrorMethods(mirrors []string) ([]cliconfig.Method, error) {
	methods := make([]cliconfig.Method, len(mirrors))
	for n, mirror := range mirrors {
		var err error
		switch {
		case mirror == "":
			err = fault.Invalid.Errorf("a provider mirror is empty: give a directory or an https URL")
		case strings.Contains(mirror, "://"):
			methods[n].URL = mirror
			_, err = parseProviderMirror(mirror)
		default:
			methods[n].Path, err = absolute(mirror)
		}
		if err != nil {
			return nil, err
		}
	}
	return methods, nil
}

// absolute fixes a path against later changes of directory. It keeps "" empty.
func absolute(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	path, err := filepath.Abs(path)
	return path, fault.Invalid.Wrap(err)
}
