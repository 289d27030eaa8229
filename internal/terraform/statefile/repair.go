package statefile

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/text"
)

// ProviderChange gives the resources of one provider to another. Both are full source addresses.
type ProviderChange struct{ From, To string }

// configuration returns what becomes of the address of a provider's configuration.
func (c ProviderChange) configuration(address string) string {
	return strings.Replace(address, "provider["+strconv.Quote(c.From)+"]", "provider["+strconv.Quote(c.To)+"]", 1)
}

// Versions returns versions in which the new provider has that of the old one, unless it has
// its own. So a later plan takes no other version unasked.
func (c ProviderChange) Versions(versions map[string]string) map[string]string {
	versions = maps.Clone(versions)
	if version := versions[c.From]; version != "" {
		versions[c.To] = cmp.Or(versions[c.To], version)
		delete(versions, c.From)
	}
	return versions
}

// mark takes the version and the digests of the settings along. If the objects of the two providers were
// found under different settings, it makes up a digest that none have, so that the next plan checks them all.
func (c ProviderChange) mark(mark Mark) Mark {
	mark.Providers = c.Versions(mark.Providers)
	settings := maps.Clone(mark.Settings)
	for old, digest := range mark.Settings {
		renamed := c.configuration(old)
		if other := mark.Settings[renamed]; other != "" && other != digest {
			digest = text.Digest(digest, other)
		}
		if renamed != old {
			settings[renamed] = digest
			delete(settings, old)
		}
	}
	mark.Settings = settings
	return mark
}
