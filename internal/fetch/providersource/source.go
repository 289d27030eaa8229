// Package providersource finds provider packages in registries, network
// mirrors and directories, and unpacks them.
package providersource

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

// The default registries.
const (
	TerraformHost = "registry.terraform.io"
	OpenTofuHost  = "registry.opentofu.org"
)

// Source is a place that may have providers. One that lacks what is asked for
// returns nothing, and no error.
type Source interface {
	// String names the source, without secrets.
	String() string
	// Versions lists a provider's versions, unsorted and unchecked.
	Versions(ctx context.Context, provider tfaddr.Provider) ([]string, error)
	// Locate finds the copies of one version for this platform, best first.
	Locate(ctx context.Context, provider tfaddr.Provider, version string) ([]Package, error)
}

// Package is one copy of a provider. One of Dir, Zip and URL is set.
type Package struct {
	Dir string
	Zip string
	URL *url.URL
	// Hashes are the source's claims, as a lock file writes them.
	Hashes []string
	// Caveat, if set, is something about this copy that the user should hear.
	Caveat string
}

func (p Package) String() string {
	if p.URL != nil {
		return download.Display(p.URL)
	}
	return p.Dir + p.Zip
}

// Twin returns the same provider's address in the other product's default
// registry. It returns false for any other host.
func Twin(provider tfaddr.Provider) (tfaddr.Provider, bool) {
	switch provider.Hostname {
	case TerraformHost:
		provider.Hostname = OpenTofuHost
	case OpenTofuHost:
		provider.Hostname = TerraformHost
	default:
		return provider, false
	}
	return provider, true
}

// ErrNoOverlap means that hashes were listed, but none of a kind that can be checked.
var ErrNoOverlap = errors.New("lists no h1: hash, and a zh: hash cannot check an unpacked directory")

// Match checks a package's hashes against a list, of which one must agree. It
// ignores kinds that it does not know, and reports whether it checked anything.
// An error is a predicate about the list.
func Match(have, listed []string) (checked bool, err error) {
	listed = slices.DeleteFunc(slices.Clone(listed), func(hash string) bool { return !isH1(hash) && !isZH(hash) })
	switch {
	case len(listed) == 0:
		return false, nil
	case slices.ContainsFunc(have, func(hash string) bool { return slices.Contains(listed, hash) }):
		return true, nil
	case !slices.ContainsFunc(listed, isH1) && !slices.ContainsFunc(have, isZH):
		return false, ErrNoOverlap
	default:
		return true, fmt.Errorf("does not list its checksum (%s)", strings.Join(have, ", "))
	}
}

func isH1(hash string) bool { return strings.HasPrefix(hash, "h1:") }
func isZH(hash string) bool { return strings.HasPrefix(hash, "zh:") }
