// Package ledger holds every rule that keeps a state from being lost or shared, and
// an object from being created twice. It does no I/O, and has no clock and no
// randomness: package guard tells it what has happened, and does what it decides.
//
// Three principles run through it. Missing evidence proves nothing. Rules read raw
// addresses and IDs, never redacted ones. And a token accepts one incident only.
package ledger

import (
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/text"
)

// Ledger is what one call knows of a deployment. It is a value: methods return a new
// one, and never change a map or slice that an earlier one shares.
type Ledger struct {
	LocalFacts
	id     string
	accept []string
	// ids maps addresses, as a receipt shows them, to what providers have answered. No receipt holds them.
	ids map[string]string
}

// LocalFacts is what a machine keeps between calls: the receipt, and what only this
// machine knows.
type LocalFacts struct {
	Receipt Receipt
	// Apply is the last apply here, for as long as anything of it is left to deal with.
	Apply Apply
	// StateIncidentOpen is set while the state's lineage or owner is the subject of an incident.
	StateIncidentOpen bool
}

// Equal reports whether storing one in place of the other would change nothing.
func (r LocalFacts) Equal(other LocalFacts) bool {
	return r.Receipt.Equal(other.Receipt) && r.Apply.equal(other.Apply) && r.StateIncidentOpen == other.StateIncidentOpen
}

// Open joins the caller's receipt and this machine's record, either of which may be
// the zero value. accept holds the caller's tokens.
func Open(id string, given Receipt, stored LocalFacts, accept []string) Ledger {
	l := Ledger{LocalFacts: stored, id: id}
	given.Owner = text.Digest(id)
	stored.Receipt.Owner = given.Owner
	l.Receipt = merge(given, stored.Receipt)
	for _, token := range accept {
		if token = strings.TrimSpace(token); token != "" {
			l.accept = append(l.accept, token)
		}
	}
	slices.Sort(l.accept)
	return l
}

// Merge joins two receipts. Where only one can be right about the state, that is r.
func (r Receipt) Merge(other Receipt) Receipt { return merge(r, other) }

// After returns the ledger as the successor of an earlier one. The sequence advances
// only with news, so that a caller's status is not updated in vain.
func (l Ledger) After(earlier Ledger) Ledger {
	if !l.Receipt.Equal(earlier.Receipt) {
		l.Receipt.Sequence = earlier.Receipt.Sequence + 1
	}
	return l
}

// Pin notes the provider versions and the place that later calls keep to.
func (l Ledger) Pin(versions map[string]string, place string) Ledger {
	l.Receipt.Providers, l.Receipt.Place = versions, place
	return l
}

// Refreshed notes that a plan has read every object.
func (l Ledger) Refreshed() Ledger {
	l.Receipt.State.NeedsRefresh = false
	return l
}

// TracksNothing reports whether no object is known to exist, and none may.
func (l Ledger) TracksNothing() bool { return !l.Receipt.State.HasObjects && len(l.Receipt.Runs) == 0 }
