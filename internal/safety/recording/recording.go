// Package recording keeps what the gateway sees of an apply: a note before each create, and the
// provider's answer to each create, update and delete. They are on this machine's disk and, if
// the caller has one, in a stash. It decides nothing: that is the ledger's job.
//
// A run's items are named RUN.header, RUN.notes and so on. The notes are one item that is
// replaced as a whole, so that no loss of a file can make a create look as if it never began.
package recording

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// format is the version of all of a run's items.
const format = 2

// The kinds of item.
const (
	headerItem = "header"
	notesItem  = "notes"
	answerItem = "answer-"
	// openItem is in the stash for as long as the run may begin creates.
	openItem = "open"
	// plannedItem is the state that the plan starts from, if that differs from the stored one.
	plannedItem = "planned"
	// refusedItem is the stash's copy of a rescued state.
	refusedItem = "refused"
)

// ReceiptPrefix starts the name of each of the stash's copies of the receipt.
const ReceiptPrefix = "receipt"

// IsReceipt reports whether the item of that name is such a copy. A write that was cut off leaves a name with a dot.
func IsReceipt(name string) bool {
	return strings.HasPrefix(name, ReceiptPrefix) && !strings.Contains(name, ".")
}

func itemName(run, kind string) string { return run + "." + kind }

func answerKind(index int) string { return answerItem + strconv.Itoa(index) }

// Header is what is known of a run before it starts.
type Header struct {
	Format  int    `json:"format"`
	Machine string `json:"machine"`
	// Run is as the receipt has it at the checkpoint. [ledger.Apply] describes the next two fields.
	Run            ledger.Run `json:"run"`
	BaseSerial     uint64     `json:"base"`
	ChangedObjects []string   `json:"touched,omitempty"`
	// Creates lists the creates that pass a gateway. Notes and answers refer to them by index.
	Creates []Create `json:"creates,omitempty"`
	// Changes lists the objects that may be updated or deleted through one. Their indexes follow those of the creates.
	Changes   []Change `json:"changes,omitempty"`
	MovedFrom []string `json:"moved_from,omitempty"`
	// BaseContent is described in [ledger.RecordedRun].
	BaseContent string `json:"base_content,omitempty"`
	// WrappedKey is set if the answers are encrypted. It is their key, in an encrypted state.
	WrappedKey []byte `json:"wrapped_key,omitempty"`
}

// Create is a planned create.
type Create struct {
	Address string `json:"address"`
	// Provider is the address of the provider's configuration, or empty if that is in doubt.
	Provider    string `json:"provider,omitempty"`
	Provisioned bool   `json:"provisioned,omitempty"`
	// Obstacle says why the object must be named, and not written into a state.
	Obstacle string `json:"obstacle,omitempty"`
	// ReplacesNothing is set if create_before_destroy concerns only a later replacement.
	ReplacesNothing bool `json:"replaces_nothing,omitempty"`
	statefile.Origin
}

func (c Create) writable() bool { return c.Provider != "" && c.Obstacle == "" }

func (c Create) keepsOld() bool { return c.CreateBeforeDestroy && !c.ReplacesNothing }

// addition takes an answer that has an object.
func (c Create) addition(answer Answer) statefile.Addition {
	origin := c.Origin
	for _, name := range answer.Secret {
		path := statefile.Path{statefile.AttributeStep(name)}
		if !statefile.Covers(origin.Sensitive, []statefile.Path{path}) {
			origin.Sensitive = append(slices.Clip(origin.Sensitive), path)
		}
	}
	return statefile.Addition{Address: c.Address, Provider: c.Provider, KeepsOld: c.keepsOld(), Returned: *answer.Object, Origin: origin}
}

// Change is an object of the state that the plan starts from. Unless it is to be updated, its Create has only the address.
type Change struct {
	Create
	// Fingerprint is of its identity, and Attributes of all that it holds. Both are too short to confirm a guess.
	Fingerprint string `json:"fingerprint"`
	Attributes  string `json:"attributes"`
	Deposed     bool   `json:"deposed,omitempty"`
	// Group, unless zero, is shared by deletes whose requests look alike. An answer to one may be for any of them.
	Group int `json:"group,omitempty"`
	// Actions are those that follow an update.
	Actions []string `json:"actions,omitempty"`
}

// notes say what has happened since the run started.
type notes struct {
	// Begun has a bit for each create that a provider may have got.
	Begun *big.Int `json:"begun"`
	// Lock is the ID under which the run's Terraform has locked the state.
	Lock string `json:"lock,omitempty"`
	// LockedOn repeats the header's Machine, since another machine may delete the header before the run has its lock.
	LockedOn string `json:"locked_on,omitempty"`
	// Site is where the run wrote its items.
	Site ledger.Site `json:"site,omitzero"`
	// Ended is set once that Terraform is known to be gone.
	Ended bool `json:"ended,omitempty"`
}

// Answer is what a provider has replied to a create, an update or a delete.
type Answer struct {
	// Object is nil if the provider has made none, or has deleted it.
	Object *statefile.Returned `json:"object"`
	Failed bool                `json:"failed,omitempty"`
	// SecretID is set if the provider calls the id sensitive.
	SecretID bool `json:"secret_id,omitempty"`
	// Secret names the attributes that the plan did not know, and that have turned out to hold a secret.
	Secret []string `json:"secret,omitempty"`
}

// Seal returns the answer as it is stored.
func (a Answer) Seal(key redact.Key) []byte { return key.Seal(encode(a)) }
