package outputs

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Format names a kind of document. The zero Format asks for detection.
type Format string

// The formats. OpenTofu writes the same ones as Terraform.
const (
	OutputJSON     Format = "output"         // terraform output -json, or tfsafe's --json
	State          Format = "state"          // a state file, or terraform state pull
	Show           Format = "show"           // terraform show -json, of a state or a plan
	Events         Format = "events"         // terraform apply -json, or plan -json
	ARM            Format = "arm"            // an ARM deployment or stack, its outputs, or azurerm's output_content
	CloudFormation Format = "cloudformation" // aws cloudformation describe-stacks
	Pulumi         Format = "pulumi"         // pulumi stack output --json; never detected
	Stored         Format = "stored"         // what Set.Store returns
)

// Parse reads the outputs in a document of any [Format] but [Pulumi], which has
// no mark to know it by. The text may be UTF-8 or UTF-16, and may have a log's
// lines around it. Parse neither changes nor keeps data.
//
// A state, plan or list of outputs with none in it gives an empty set. A
// document that cannot tell what the outputs are, such as an unfinished
// deployment, gives [ErrMissing]. Anything unreadable gives [ErrInvalid].
func Parse(data []byte) (Set, error) { return ParseAs("", data) }

// ParseAs is [Parse] for a document that must be of the given format.
func ParseAs(format Format, data []byte) (Set, error) {
	if format != "" && format != Events && format.reader() == nil {
		return Set{}, fault.Invalid.Errorf("there is no format %q; use output, state, show, events, arm, cloudformation, pulumi or stored", format)
	}
	if len(data) > MaxSize {
		return Set{}, fault.Invalid.Errorf("the document is larger than the limit of %d MiB; give only its outputs", MaxSize>>20)
	}
	text, err := text.Decode(data)
	if err != nil {
		return Set{}, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return Set{}, fault.Invalid.Errorf("the document is empty; check that the command that wrote it succeeded")
	}
	search := search{want: format}
	if err := eachDocument(stripDecoration(text), search.consider); err != nil {
		return Set{}, err
	}
	return search.result()
}

func (f Format) reader() func(document) (Set, error) {
	switch f {
	case OutputJSON:
		return readOutputJSON
	case State:
		return readState
	case Show:
		return readShow
	case ARM:
		return readARM
	case CloudFormation:
		return readCloudFormation
	case Pulumi:
		return readPulumi
	case Stored:
		return readStored
	default:
		return nil
	}
}

// search looks for the one document, or event stream, that holds outputs.
type search struct {
	want      Format
	found     document
	format    Format // of found
	stream    stream
	unmatched error // why the last other document was passed over
}

func (s *search) consider(doc document) error {
	if s.want != Pulumi && doc.root.kind() == kindArray && !listsStackOutputs(doc.root) {
		// As from "az deployment group list", or events gathered by "jq -s".
		for _, element := range doc.root.elements() {
			if err := s.considerOne(newDocument(element, doc.line)); err != nil {
				return err
			}
		}
		return nil
	}
	return s.considerOne(doc)
}

func (s *search) considerOne(doc document) error {
	format := detect(doc)
	switch {
	case format == Events && (s.want == "" || s.want == Events):
		return s.stream.add(doc)
	case s.want == "" && format != "":
	case s.want != "" && s.want.accepts(doc, format):
		format = s.want
	default:
		s.unmatched = unmatched(doc, format, s.want)
		return nil
	}
	if s.format != "" {
		return ambiguous(s.found.line, doc.line)
	}
	s.found, s.format = doc, format
	return nil
}

func (s *search) result() (Set, error) {
	switch {
	case s.format != "" && s.stream.outputs != nil:
		return Set{}, ambiguous(s.stream.line, s.found.line)
	case s.format != "":
		if s.format != Pulumi && s.found.repeatsEnvelopeKey() {
			return Set{}, fault.Invalid.Errorf("the document on line %d is ambiguous: it repeats a top-level key, as after a bad merge; save it again", s.found.line)
		}
		return s.format.reader()(s.found)
	case s.stream.started:
		return s.stream.result()
	case s.unmatched != nil:
		return Set{}, s.unmatched
	default:
		return Set{}, fault.Invalid.Errorf("no line starts a JSON document that could hold outputs; ask the tool for JSON, as with \"terraform output -json\", and remove any prefix that a log put before its lines")
	}
}

func ambiguous(first, second int) error {
	return fault.Invalid.Errorf("the text is ambiguous: it holds more than one set of outputs, on lines %d and %d; keep only one", min(first, second), max(first, second))
}

func newerFormat(what string, version, known int) error {
	return fault.Invalid.Errorf("%s has format version %d, and the newest known is %d; upgrade tfsafe", what, version, known)
}

// wholeNumber also reads 4.0, as a script that has only floats writes it.
func wholeNumber(text []byte) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(string(text), ".0"))
	return n, err == nil
}

// checkMajor refuses a version such as "2.0". Terraform promises that minor
// versions only add.
func checkMajor(what string, version node) error {
	major, _, _ := bytes.Cut([]byte(version.text()), []byte("."))
	switch n, ok := wholeNumber(major); {
	case !ok:
		return fault.Invalid.Errorf("%s has an unreadable format version; save it again", what)
	case n > 1:
		return newerFormat(what, n, 1)
	default:
		return nil
	}
}
