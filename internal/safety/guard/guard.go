// Package guard does the reading and writing that the ledger's rules call for. It
// reaches the backend, the disk and the clock only through the interfaces here, so
// that a simulation can run it unchanged.
package guard

import (
	"context"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// State is a state as it was read: what the rules look at, and the document itself.
type State struct {
	ledger.Snapshot
	// Document is only handed on to the Store. Nil stands for a state that holds nothing.
	Document *statefile.State
}

// next returns the successor of the state, with another owner.
func (s State) next(owner string) State {
	s.Serial++
	s.Owner = owner
	return s
}

// Store is one state in one backend.
type Store interface {
	// Read returns an empty state where there is none. For a file that has been cut
	// short it returns an empty one too, and [statefile.ErrDamaged].
	Read(ctx context.Context) (State, error)
	// ReadFile is like Read for a file that this store's Terraform has written.
	ReadFile(ctx context.Context, path string) (State, error)
	// Parse is like ReadFile for the content of such a file.
	Parse(ctx context.Context, data []byte) (State, error)
	// With returns a state after the edits, and stores nothing.
	With(state State, edits statefile.Edits) (State, error)
	// Unwrap returns a key that was encrypted as a state is.
	Unwrap(ctx context.Context, wrapped []byte) (redact.Key, error)
	// Push stores next's document under next's lineage, serial and owner, in place of
	// the state that was last read, over. It never replaces a later or unrelated one.
	Push(ctx context.Context, next, over State) error
	// Torn returns nil unless the state is a file that exists, and is empty or half written.
	Torn(ctx context.Context) *TornFile
	// Holder fails with StateLocked if somebody holds the state's lock.
	Holder(ctx context.Context) error
	// Beside returns the place beside the state. Its errors and this one can match ErrNoPlace.
	Beside(ctx context.Context) (Beside, error)
	// Free frees the lock if it has that ID. It is no error if there is no lock, or another.
	Free(ctx context.Context, id string) error
}

// Disk is a deployment's private directory.
type Disk interface {
	// Save returns once the facts are durable.
	Save(ledger.LocalFacts) error
	// Journal returns the last apply's journal, and rescues any state that the backend refused.
	Journal() (journal.Journal, error)
	RemoveJournal()
	// Rescued returns the path of the rescued state, or "" if there is none.
	Rescued() string
	ReadRescued() ([]byte, error)
	RemoveRescued() error
	// AbandonRescued keeps the rescued state under a name that no call looks for.
	AbandonRescued() (path string, err error)
}

// Surroundings are what a Guard needs besides a Store.
type Surroundings struct {
	Disk       Disk
	Recordings recording.DiskAndStash
	// Receipts is nil without a stash, and Stashed is what it held as the call began.
	Receipts ReceiptStash
	Stashed  StashedReceipts
	// KeepsBeside has each check make the place beside its state the stash.
	KeepsBeside bool
	// Site is where this call runs, and Gone reports whether another machine has ended for good.
	Site ledger.Site
	Gone func(ctx context.Context, machine string) (bool, error)
	// Recovered tells the caller of an object that has been brought into the state.
	Recovered func(ctx context.Context, address string, tainted bool)
	// Notify tells the caller of a repair, a fallback or an acceptance.
	Notify func(ctx context.Context, message string)
	// Pause waits that long, or until the context ends.
	Pause func(ctx context.Context, length time.Duration)
	// NewRunID returns a name that no other apply has.
	NewRunID func() string
}

// Guard serves one call, and is not safe for concurrent use.
type Guard struct {
	Surroundings
	ledger ledger.Ledger
	// saved is what the disk holds, and given is the receipt that the caller passed.
	saved ledger.LocalFacts
	given ledger.Receipt
	// beside is the place beside the state that was last checked, and noPlace the reason if there is none.
	beside  ReceiptPlace
	noPlace error
	// inherited is that place, if a caller who now keeps the receipt has found one there.
	inherited ReceiptPlace
	// besideInUse is set once this call has found a receipt beside a state, or may have put one there.
	besideInUse bool
}

// New takes the caller's receipt and tokens, and the facts that the disk holds.
func New(id string, given ledger.Receipt, accept []string, stored ledger.LocalFacts, around Surroundings) *Guard {
	g := &Guard{Surroundings: around, saved: stored, given: given}
	g.Recordings.Site = around.Site
	if around.Receipts != nil {
		given = given.JoinStashed(around.Stashed.merged())
	}
	g.ledger = ledger.Open(id, given, stored.FoundAt(around.Site), accept)
	return g
}

// Receipt returns the receipt for the caller, whatever has become of the call.
func (g *Guard) Receipt() ledger.Receipt { return g.ledger.Receipt }

// Pin notes the provider versions and the place that later calls keep to, and whether
// a plan has just read every object.
func (g *Guard) Pin(versions map[string]string, place string, readAll bool) error {
	next := g.ledger.Pin(versions, place)
	if readAll {
		next = next.Refreshed()
	}
	return g.commit(next)
}

// TracksNothing reports whether no object is known to exist, and none may.
func (g *Guard) TracksNothing() bool { return g.ledger.TracksNothing() && g.Disk.Rescued() == "" }

// CallerKnowsAllRuns reports whether the caller's receipt names every unsettled run.
func (g *Guard) CallerKnowsAllRuns() bool {
	return !slices.ContainsFunc(g.ledger.Receipt.Runs, func(run ledger.Run) bool { return !g.given.HasUnsettled(run.ID) })
}

// commit is the only place where the ledger changes. It changes even if the disk
// fails, so that the caller's receipt still gets the news.
func (g *Guard) commit(next ledger.Ledger) error {
	g.ledger = next.After(g.ledger)
	if g.isSaved() {
		return nil
	}
	if err := g.Disk.Save(g.ledger.LocalFacts); err != nil {
		return err
	}
	g.saved = g.ledger.LocalFacts
	return nil
}

// isSaved reports whether the disk has all that the ledger knows.
func (g *Guard) isSaved() bool { return g.ledger.Equal(g.saved) }

func (g *Guard) announce(ctx context.Context, verdict ledger.Verdict) {
	for _, notice := range verdict.Notices {
		g.Notify(ctx, notice)
	}
}
