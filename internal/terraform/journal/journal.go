// Package journal reads what an apply did from its machine-readable output, and
// says how far that output can be trusted.
package journal

import (
	"encoding/json"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Seal is the line that the supervisor adds once Terraform has ended.
const Seal = `{"type":"` + sealType + `"}` + "\n"

const sealType = "tfsafe_end"

// Outcome is what became of a create that began.
type Outcome int

// The outcomes.
const (
	// Unknown means that the provider's answer is not known to have reached Terraform.
	Unknown Outcome = iota
	// Made means that the provider returned the object.
	Made
	// Failed means that the provider returned an error, and with it whatever it had made.
	Failed
)

// Create is one create that began.
type Create struct {
	Outcome Outcome
	// ID is the new object's id attribute, unless it has none, or a sensitive one.
	ID string
}

// Journal is the account of one apply. The zero value proves nothing.
type Journal struct {
	// Found is set if there is a journal at all. Terraform holds a lock on it for as long as
	// it lives, so without one it may be alive.
	Found bool
	// Whole is set if no create can have begun without being in Creates.
	Whole bool
	// Ended is set if Terraform reached its end, and was not killed or made to quit.
	Ended bool
	// Saved is set if the backend is known to have taken the final state, and Unsaved
	// if it is known to have refused it.
	Saved, Unsaved bool
	// Succeeded is set if the whole plan was applied and saved.
	Succeeded bool
	// Creates is keyed by address.
	Creates map[string]Create
	// Outputs are those that a successful apply reported. A sensitive one has no value.
	Outputs map[string]json.RawMessage
	// Suppressed holds the addresses whose provisioners were given a sensitive value.
	Suppressed map[string]bool
	// PrintedState is the state that Terraform could neither store nor write to a file.
	PrintedState []byte
	// StackTrace is that of a provider that crashed. It is not part of the output
	// that a Reader gets.
	StackTrace string
}

// Reader builds a Journal from lines. The zero value is ready.
type Reader struct {
	journal Journal
	// lost holds the addresses whose provider went away, and "" for an unknown one.
	lost map[string]bool
	// updated holds the addresses whose update has succeeded.
	updated                      map[string]bool
	sealed, damaged, interrupted bool
}

type message struct {
	Type  string
	Text  string `json:"@message"`
	State json.RawMessage
	Hook  struct {
		Resource struct{ Addr string }
		Action   string
		Output   string
		Key      string `json:"id_key"`
		Value    string `json:"id_value"`
	}
	Diagnostic struct{ Severity, Summary, Detail, Address string }
	Outputs    map[string]struct{ Value json.RawMessage }
}

// Line takes the next line of the output.
func (r *Reader) Line(line []byte) {
	if r.lost == nil {
		r.lost = map[string]bool{}
		r.updated = map[string]bool{}
		r.journal.Suppressed = map[string]bool{}
		r.journal.Creates = map[string]Create{}
	}
	var m message
	// A field that has changed its type must not cost the rest of the message.
	if _ = json.Unmarshal(line, &m); m.Type == "" {
		// A write that failed halfway, or a gap. What stood there is not known.
		r.damaged = true
		return
	}
	switch m.Type {
	case sealType:
		r.sealed = true
	case "apply_start", "apply_complete", "apply_errored":
		r.hook(m)
	case "provision_progress":
		if wording.IsSuppressed(m.Hook.Output) {
			r.journal.Suppressed[m.Hook.Resource.Addr] = true
		}
	case "diagnostic":
		r.diagnostic(m)
	case "change_summary":
		r.journal.Succeeded = true
	case "outputs":
		r.journal.Outputs = map[string]json.RawMessage{}
		for name, output := range m.Outputs {
			r.journal.Outputs[name] = output.Value
		}
	case "log":
		r.interrupted = r.interrupted || wording.Means(wording.TwoInterrupts, m.Text)
		if m.State != nil {
			r.journal.PrintedState = m.State
		}
	}
}

func (r *Reader) hook(m message) {
	address := m.Hook.Resource.Addr
	switch m.Hook.Action {
	case "update":
		r.updated[address] = m.Type == "apply_complete"
		return
	case "delete", "read", "remove":
		return
	}
	_, began := r.journal.Creates[address]
	var create Create
	switch m.Type {
	case "apply_start":
		began = true
	case "apply_errored":
		create.Outcome = Failed
	default:
		create.Outcome = Made
		if m.Hook.Key == "id" {
			create.ID = m.Hook.Value
		}
	}
	r.damaged = r.damaged || !began && m.Hook.Action == "create"
	r.journal.Creates[address] = create
}

func (r *Reader) diagnostic(m message) {
	d := m.Diagnostic
	if d.Severity == "warning" {
		return
	}
	means := func(meaning wording.Meaning) bool { return wording.Means(meaning, d.Summary+": "+d.Detail) }
	// Terraform prints errors when all is over, with one exception.
	r.journal.Ended = r.journal.Ended || !means(wording.InterimSaveFailed)
	r.journal.Unsaved = r.journal.Unsaved || d.Address == "" && means(wording.StateNotSaved)
	r.lost[d.Address] = r.lost[d.Address] || means(wording.ProviderLost)
}

// Journal returns the account. uncut says that the caller has proof of its own
// that the output has lost no end, which otherwise only the seal gives.
func (r *Reader) Journal(uncut bool) Journal {
	j := r.journal
	complete := (r.sealed || uncut) && !r.damaged
	j.Ended = (j.Ended || j.Succeeded) && !r.interrupted
	j.Succeeded = j.Succeeded && j.Ended && !j.Unsaved
	// No create begins after the first closing message, even if later ones are cut off.
	j.Whole = complete || j.Ended && !r.damaged
	j.Saved = j.Succeeded || complete && j.Ended && !j.Unsaved
	for address, create := range j.Creates {
		// Only the closing messages tell a provider's error from its crash.
		if r.lost[address] || create.Outcome == Failed && (!complete || !j.Ended || r.lost[""]) {
			j.Creates[address] = Create{}
		}
	}
	return j
}
