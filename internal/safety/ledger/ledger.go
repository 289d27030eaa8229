// Package ledger holds every rule that keeps a state from being lost or shared, and
// an object from being created twice. It does no I/O, and has no clock and no
// randomness: package guard tells it what has happened, and does what it decides.
//
// A run is one apply. It is settled once every object that it may have created is known to
// be in the state or never to have been made, or once a person has accepted the doubt.
//
// Three principles run through the rules. Missing evidence proves nothing. Rules read raw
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
	deploymentID string
	// accepted holds the caller's tokens, sorted.
	accepted []string
	// onlyLooks keeps those tokens from accepting anything.
	onlyLooks bool
	// answers maps addresses, as a receipt shows them, to the objects that providers have
	// answered with. They are for messages only, and no receipt holds them.
	answers map[string]RecordedCreate
}

// LocalFacts is what a machine keeps on its disk between calls: the receipt, and what
// only this machine knows.
type LocalFacts struct {
	Receipt Receipt
	// Apply is the last apply here, for as long as anything of it is left to deal with.
	Apply Apply
	// StateIncidentOpen is set while the state's lineage or owner is the subject of an incident.
	StateIncidentOpen bool
}

// Equal reports whether storing one in place of the other would change nothing.
func (f LocalFacts) Equal(other LocalFacts) bool {
	return f.Receipt.Equal(other.Receipt) && f.Apply.equal(other.Apply) && f.StateIncidentOpen == other.StateIncidentOpen
}

// Open joins the caller's receipt and what this machine has stored, either of which may
// be the zero value. accept holds the caller's tokens.
func Open(id string, given Receipt, stored LocalFacts, accept []string) Ledger {
	l := Ledger{LocalFacts: stored, deploymentID: id}
	given.Owner = text.Digest(id)
	stored.Receipt.Owner = given.Owner
	l.Receipt = given.Merge(stored.Receipt).settlingForgottenBy(given)
	for _, token := range accept {
		token = strings.TrimSpace(token)
		if token != "" {
			l.accepted = append(l.accepted, token)
		}
	}
	slices.Sort(l.accepted)
	return l
}

// After returns the ledger as the successor of an earlier one. The sequence advances
// only if the receipt has changed, so that a caller's status is not updated in vain.
func (l Ledger) After(earlier Ledger) Ledger {
	if !l.Receipt.Equal(earlier.Receipt) {
		l.Receipt.Sequence = earlier.Receipt.Sequence + 1
	}
	return l
}

// Pin notes the provider versions and the place that later calls keep to.
func (l Ledger) Pin(versions map[string]string, place string) Ledger {
	l.Receipt.Providers = versions
	l.Receipt.Place = place
	return l
}

// Refreshed notes that a plan has read every object.
func (l Ledger) Refreshed() Ledger {
	l.Receipt.State.NeedsRefresh = false
	return l
}

// TracksNothing reports whether the last state had no objects, and no run may have created any.
func (l Ledger) TracksNothing() bool { return !l.Receipt.State.HasObjects && len(l.Receipt.Runs) == 0 }
