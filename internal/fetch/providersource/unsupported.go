package providersource

import (
	"context"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Unsupported is a kind of installation method that tfsafe lacks, such as
// oci_mirror. It fails when it is asked, and so harms no other provider.
type Unsupported string

func (u Unsupported) String() string { return "the " + string(u) + " block of the CLI configuration" }

// Versions implements Source.
func (u Unsupported) Versions(context.Context, tfaddr.Provider) ([]string, error) {
	return nil, u.refusal()
}

// Locate implements Source.
func (u Unsupported) Locate(context.Context, tfaddr.Provider, string) ([]Package, error) {
	return nil, u.refusal()
}

func (u Unsupported) refusal() error {
	return fault.Invalid.Errorf("%s applies to this provider, and tfsafe does not support it: "+
		"offer the provider through a filesystem_mirror, a network_mirror or direct", u)
}
