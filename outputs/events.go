package outputs

import (
	"maps"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// stream follows Terraform's -json events. An apply reports outputs twice:
// without values after planning, and with them at the end.
type stream struct {
	started bool
	outputs node // of the last "outputs" event
	line    int
	final   bool // those outputs follow an apply
	failed  bool // an error came after them
	stale   bool // applying went on after them
}

func (s *stream) add(event document) error {
	s.started = true
	switch event.get("type").text() {
	case "version":
		if version := event.get("ui"); version != nil {
			return checkMajor("the event stream", version)
		}
	case "diagnostic":
		s.failed = s.failed || event.get("@level").text() == "error"
	case "apply_start":
		s.stale = s.stale || event.get("hook").get("action").text() != "read"
	case "change_summary":
		s.stale = s.stale || event.get("changes").get("operation").text() != "plan"
	case "outputs":
		if s.final {
			return ambiguous(s.line, event.line)
		}
		outputs := event.get("outputs")
		*s = stream{started: true, outputs: outputs, line: event.line, final: !plansOutputs(outputs)}
	}
	return nil
}

func plansOutputs(outputs node) bool {
	for _, m := range outputs.members() {
		if m.value.get("action") != nil {
			return true
		}
	}
	return false
}

func (s *stream) result() (Set, error) {
	switch {
	case s.failed:
		return Set{}, fault.OutputMissing.Errorf("the event stream is of a run that failed, so it holds no final outputs; use \"terraform output -json\"")
	case s.outputs == nil, s.stale:
		return Set{}, fault.OutputMissing.Errorf("the event stream ends without outputs: it is cut short, or is of a destroy or of a plan that changes none; use \"terraform output -json\"")
	}
	entries, err := outputsIn(s.outputs)
	all := readEntries(entries, eventEntry)
	maps.DeleteFunc(all, func(_ string, it item) bool { return it.presence == Absent })
	return newSet(all, false), err
}

func eventEntry(entry members) item {
	it := terraformEntry(entry)
	switch action := entry.get("action").text(); {
	case action == "delete":
		return item{}
	case action == "", it.data != nil:
		return it
	case action == "noop":
		return it.lacking(Withheld)
	default:
		return it.lacking(Unknown)
	}
}
