package install

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	versionspec "github.com/apparentlymart/go-versions/versions/constraints"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// constraints limits a provider's version. It uses the library that Terraform
// does, so a prerelease is allowed only where it is named exactly.
type constraints struct {
	text []string
	spec versionspec.IntersectionSpec
}

// hugeNumber is one on which that library panics.
var hugeNumber = regexp.MustCompile(`\d{19}`)

func (c *constraints) add(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if hugeNumber.MatchString(text) {
		return fmt.Errorf("the version constraint %q has a number that is too large", text)
	}
	spec, err := versionspec.ParseRubyStyleMulti(text)
	if err != nil {
		return fmt.Errorf("the version constraint %q is not valid: %w", text, err)
	}
	c.text, c.spec = append(c.text, text), append(c.spec, spec...)
	return nil
}

func (c constraints) String() string { return cmp.Or(strings.Join(c.text, ", "), "any version") }

func (c constraints) allow(version string) bool {
	v, ok := parseVersion(version)
	return ok && versions.MeetingConstraints(c.spec).Has(v)
}

// newest returns "" if no candidate is allowed.
func (c constraints) newest(candidates []string) string {
	for _, version := range slices.Backward(sortVersions(candidates)) {
		if c.allow(version) {
			return version
		}
	}
	return ""
}

func parseVersion(text string) (versions.Version, bool) {
	if clean, ok := exact(text); !ok || clean != text {
		return versions.Unspecified, false
	}
	v, err := versions.ParseVersion(text)
	return v, err == nil
}

// sortVersions puts the oldest first, and drops repeats and what is no version.
func sortVersions(texts []string) []string {
	parsed := map[string]versions.Version{}
	var sorted []string
	for _, text := range texts {
		if v, ok := parseVersion(text); ok {
			parsed[text], sorted = v, append(sorted, text)
		}
	}
	slices.SortFunc(sorted, func(a, b string) int {
		switch {
		case parsed[a].LessThan(parsed[b]):
			return -1
		case parsed[b].LessThan(parsed[a]):
			return 1
		default:
			return strings.Compare(a, b)
		}
	})
	return slices.Compact(sorted)
}

func summarise(offered []string) string {
	sorted := sortVersions(offered)
	if len(sorted) > 4 {
		return sorted[0] + " to " + sorted[len(sorted)-1]
	}
	return cmp.Or(strings.Join(sorted, ", "), "no valid version")
}

func parseAddress(source, defaultHost string) (tfaddr.Provider, error) {
	full := source
	if strings.Count(source, "/") == 1 {
		full = defaultHost + "/" + source
	}
	address, err := tfaddr.ParseProviderSource(full)
	if err != nil {
		return address, fault.Invalid.Errorf("%q is not a provider address: %w", source, err)
	}
	if !address.HasKnownNamespace() || address.IsLegacy() || strings.HasPrefix(address.Hostname.String(), ".") {
		return address, fault.Invalid.Errorf("%q is not a provider address: write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE", source)
	}
	return address, nil
}
