package exec

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// message is a line of Terraform's machine-readable output.
type message struct {
	Type   string
	Text   string `json:"@message"`
	Change struct {
		Resource         struct{ Addr string }
		PreviousResource struct{ Addr string } `json:"previous_resource"`
		Action           Action
		Reason           string
		Importing        *struct{}
	}
	Invocation struct {
		Action struct{ Addr string } `json:"action_addr"`
	}
	Hook struct {
		Resource struct{ Addr string }
		Action   Action
		Elapsed  float64 `json:"elapsed_seconds"`
	}
	Outputs    map[string]struct{ Action Action }
	Diagnostic rawDiagnostic
}

type rawDiagnostic struct {
	Severity, Summary, Detail, Address string
	Range                              struct {
		Filename string
		Start    struct{ Line int }
	}
	Snippet snippet
}

// stream gathers what a plan or apply reports.
type stream struct {
	onProgress  func(Progress)
	onText      func(string)
	quoteSource bool

	plan        Plan
	diagnostics []Diagnostic
	summarised  bool
	holding     journal.Holding
}

var stages = map[string]Stage{
	"apply_start": Started, "apply_progress": Running, "apply_complete": Done, "apply_errored": Failed,
}

func (s *stream) read(line []byte) {
	if s.onText == nil && (bytes.HasSuffix(line, []byte(`"type":"refresh_start"}`)) || bytes.HasSuffix(line, []byte(`"type":"refresh_complete"}`))) {
		s.holding.Message("refresh_start", "")
		return // nearly all of a plan without changes
	}
	var m message
	// An unknown field of another type must not cost the rest of the message.
	if _ = json.Unmarshal(line, &m); m.Type == "" {
		return
	}
	s.holding.Message(m.Type, string(m.Change.Action))
	if s.onText != nil && m.Type != "diagnostic" {
		s.onText(m.Text)
	}
	switch m.Type {
	case "planned_change":
		if m.Change.Action != read && m.Change.Action != open {
			s.plan.Changes = append(s.plan.Changes, s.change(m))
		}
	case "planned_action_invocation":
		s.plan.Changes = append(s.plan.Changes, Change{Address: m.Invocation.Action.Addr, Action: Invoke})
	case "resource_drift":
		s.plan.Drift = append(s.plan.Drift, s.change(m))
	case "outputs":
		for name, output := range m.Outputs {
			if output.Action != noop && output.Action != "" {
				s.plan.Outputs = append(s.plan.Outputs, Change{Address: name, Action: output.Action})
			}
		}
	case "change_summary":
		s.summarised = true
	case "diagnostic":
		s.diagnose(m.Diagnostic)
	default:
		if stage, ok := stages[m.Type]; ok {
			s.progress(m, stage)
		}
	}
}

func (s *stream) change(m message) Change {
	change := Change{
		Address: m.Change.Resource.Addr, MovedFrom: m.Change.PreviousResource.Addr,
		Action: m.Change.Action, Reason: m.Change.Reason, Imported: m.Change.Importing != nil,
	}
	switch {
	case change.Action == "remove":
		change.Action = Forget
	case change.Action == noop, change.Action == "", hidesMore(change):
		// Terraform lists no object that stays as it is. It says noop for want of a
		// word, as OpenTofu 1.12 does for forget-and-create.
		change.Action = unknown
	}
	return change
}

// hidesMore reports whether a move or import stands in place of a noop that is a change.
// By themselves they have no reason, except for an object that is already gone.
func hidesMore(c Change) bool {
	return (c.Action == Move || c.Action == Import) && c.Reason != "" && !strings.HasPrefix(c.Reason, "delete_")
}

func (s *stream) progress(m message, stage Stage) {
	if s.onProgress != nil {
		s.onProgress(Progress{
			Address: m.Hook.Resource.Addr, Action: m.Hook.Action, Stage: stage, Elapsed: time.Duration(m.Hook.Elapsed * float64(time.Second)),
		})
	}
}

func (s *stream) diagnose(raw rawDiagnostic) {
	if wording.Means(wording.OverrideWarning, raw.Summary) {
		return
	}
	d := Diagnostic{
		Warning: raw.Severity == "warning", Summary: raw.Summary, Detail: raw.Detail,
		Address: raw.Address, File: raw.Range.Filename, Line: raw.Range.Start.Line,
	}
	raw.Snippet.quote(&d)
	if !s.quoteSource {
		d.Code = ""
		d.Values = nil
	}
	s.diagnostics = append(s.diagnostics, d)
}

func (s *stream) warnings() []Diagnostic {
	return slices.DeleteFunc(slices.Clone(s.diagnostics), func(d Diagnostic) bool { return !d.Warning })
}
