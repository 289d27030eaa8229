package providersource

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"runtime"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
	"github.com/tfsafe/tfsafe/internal/fetch/signature"
)

// Registry speaks the provider registry protocol to one host. It serves one
// provider, remembers what it has asked, and is not safe for concurrent use.
type Registry struct {
	Client registry.Client
	Host   string
	// RefuseUnsigned and RefuseExpired each end one of the exceptions that verify makes.
	RefuseUnsigned, RefuseExpired bool
	// OnWarning gets what the registry has to say of a provider, such as that it has moved.
	OnWarning func(text string)

	base   *url.URL
	listed bool
}

func (r *Registry) String() string { return "the registry " + r.Host }

func (r *Registry) get(ctx context.Context, v any, path ...string) (_ *url.URL, err error) {
	if r.base == nil {
		if r.base, err = r.Client.Discover(ctx, r.Host, registry.Providers); err != nil {
			return nil, err
		}
	}
	return r.Client.Document(ctx, r.Host, r.base.JoinPath(path...), v)
}

// Versions leaves out those whose plugin protocol no supported product speaks.
func (r *Registry) Versions(ctx context.Context, provider tfaddr.Provider) ([]string, error) {
	var reply struct {
		Versions []struct {
			Version   string
			Protocols []string
		}
		Warnings []string
	}
	_, err := r.get(ctx, &reply, provider.Namespace, provider.Type, "versions")
	r.listed = true
	for _, warning := range reply.Warnings {
		r.OnWarning(warning)
	}
	var versions []string
	for _, v := range reply.Versions {
		if len(v.Protocols) == 0 || slices.ContainsFunc(v.Protocols, spoken) {
			versions = append(versions, v.Version)
		}
	}
	return versions, err
}

func spoken(protocol string) bool {
	major, _, _ := strings.Cut(protocol, ".")
	return major == "5" || major == "6"
}

type downloadReply struct {
	Filename     string
	Shasum       string
	DownloadURL  string `json:"download_url"`
	SumsURL      string `json:"shasums_url"`
	SignatureURL string `json:"shasums_signature_url"`
	SigningKeys  struct {
		Keys []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
}

// Locate verifies the signed checksums, and gives the package their hash.
func (r *Registry) Locate(ctx context.Context, provider tfaddr.Provider, version string) ([]Package, error) {
	var reply downloadReply
	source, err := r.get(ctx, &reply, provider.Namespace, provider.Type, version, "download", runtime.GOOS, runtime.GOARCH)
	if source == nil {
		return nil, err
	}
	if !r.listed {
		_, _ = r.Versions(ctx, provider) // only for its warnings, which a pinned version would miss
	}
	var p Package
	if p.URL, err = registry.Link(source, reply.DownloadURL); err != nil {
		return nil, err
	}
	sums, err := r.linked(ctx, source, reply.SumsURL)
	if err != nil {
		return nil, err
	}
	if p.Caveat, err = r.verify(ctx, source, reply, sums); err != nil {
		return nil, err
	}
	sum, _ := signature.Checksum(sums, reply.Filename)
	if sum == "" || !strings.EqualFold(sum, reply.Shasum) {
		return nil, fault.CorruptProvider.Errorf("%s gives the wrong checksum: the signed list does not have it for %q",
			download.Display(source), reply.Filename)
	}
	p.Hashes = []string{"zh:" + sum}
	return []Package{p}, nil
}

// linked sends no token, since links often lead to other hosts.
func (r *Registry) linked(ctx context.Context, source *url.URL, ref string) ([]byte, error) {
	u, err := registry.Link(source, ref)
	if err != nil {
		return nil, err
	}
	return r.Client.Downloader.Bytes(ctx, download.Request{URL: u, OnRetry: r.Client.OnRetry})
}

// verify makes the two exceptions that the products make: few publishers renew
// their keys, and OpenTofu's registry has no key for many providers.
func (r *Registry) verify(ctx context.Context, source *url.URL, reply downloadReply, sums []byte) (caveat string, err error) {
	if len(reply.SigningKeys.Keys) == 0 && r.Host == OpenTofuHost && !r.RefuseUnsigned {
		return "the registry has no key for it, so its checksum is not signed", nil
	}
	if len(reply.SigningKeys.Keys) == 0 {
		return "", fault.BadSignature.Errorf("%s gives no signing key, so its checksums cannot be trusted", download.Display(source))
	}
	sig, err := r.linked(ctx, source, reply.SignatureURL)
	if err != nil {
		return "", err
	}
	var expired error
	for _, key := range reply.SigningKeys.Keys {
		var keys *signature.Keys
		if keys, err = signature.ParseKeys(key.Armor); err != nil {
			continue
		}
		if err = keys.Verify(sums, sig); err == nil {
			return "", nil
		} else if errors.Is(err, signature.ErrExpired) {
			expired = err // unless a later key is the same one, renewed
		}
	}
	if expired != nil && !r.RefuseExpired {
		return "its checksums verify, but " + expired.Error(), nil
	}
	return "", fault.BadSignature.Errorf("the checksums that %s points to cannot be trusted: %w", download.Display(source), cmp.Or(expired, err))
}
