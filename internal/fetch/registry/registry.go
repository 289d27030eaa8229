// Package registry holds what the module and provider protocols share: finding a
// host's services, and asking them with the host's token.
package registry

import (
	"context"
	"net/url"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Service is a protocol's name in a discovery document.
type Service string

// The services.
const (
	Modules   Service = "modules.v1"
	Providers Service = "providers.v1"
)

// Client asks registries and network mirrors.
type Client struct {
	Downloader *download.Client
	// Config supplies tokens and host blocks.
	Config *cliconfig.Config
	// OnRetry, if set, gets the error of each request that is sent again.
	OnRetry func(error)
}

// Discover returns the base URL of a host's service. A host block in the CLI
// configuration takes the place of the host's whole discovery document.
func (c Client) Discover(ctx context.Context, host string, service Service) (*url.URL, error) {
	document := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	block, configured := c.Config.Services[host]
	address, remedy := block[string(service)], "add it to the host's block in the CLI configuration"
	if !configured {
		var services map[Service]any // some, such as login.v1, are objects
		var err error
		if document, err = c.Document(ctx, host, document, &services); err != nil {
			return nil, err
		}
		address, _ = services[service].(string)
		remedy = "check the host's name"
	}
	if address == "" {
		return nil, fault.DownloadFailed.Errorf("%s does not offer the service %s: %s", host, service, remedy)
	}
	return Link(document, address)
}

// Request returns a request for u with the token of host. They differ where a
// host's services are elsewhere.
func (c Client) Request(ctx context.Context, host string, u *url.URL) (download.Request, error) {
	token, err := c.Config.Token(ctx, host)
	return download.Request{URL: u, Token: token, OnRetry: c.OnRetry}, fault.DownloadFailed.Wrap(err)
}

// Document fetches JSON into v, and returns its final URL, or nil after a 404.
func (c Client) Document(ctx context.Context, host string, u *url.URL, v any) (*url.URL, error) {
	request, err := c.Request(ctx, host, u)
	if err != nil {
		return nil, err
	}
	source, err := c.Downloader.JSON(ctx, request, v)
	if download.NotFound(err) {
		return nil, nil
	}
	return source, err
}

// Link resolves a URL that a document gave.
func Link(document *url.URL, ref string) (*url.URL, error) {
	u, err := document.Parse(ref)
	if err != nil || ref == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, fault.DownloadFailed.Errorf("%s has a link that is missing or is not an HTTP URL", download.Display(document))
	}
	return u, nil
}
