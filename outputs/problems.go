package outputs

import (
	"fmt"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// describe names the item's type for a message.
func (it item) describe() string {
	kind := string(escapeJSON([]byte(it.kind())))
	if actual := it.data.kind(); it.typ != nil && !declares(kind, actual) {
		return fmt.Sprintf("of type %.40s (a JSON %s)", kind, actual)
	}
	return "of type " + kind
}

// declares reports whether a type's name plainly says what kind of JSON it is.
func declares(typeName, kind string) bool {
	return typeName == kind || kind == kindObject && typeName == "map" ||
		kind == kindArray && slices.Contains([]string{"list", "set", "tuple"}, typeName)
}

func (it item) subject() string {
	if it.path == "" {
		return "the output"
	}
	return "output " + it.path
}

func (it item) mismatch(want, why string) error {
	if why != "" {
		why = ": " + why
	}
	return fault.OutputMismatch.Errorf("%s is %s, and cannot be read as %s%s", it.subject(), it.describe(), want, why)
}

func (it item) missing(want string) error {
	var why string
	switch it.presence {
	case Null:
		why = "is null"
	case Withheld:
		why = "was withheld by its source"
	case Unknown:
		why = "is not known until the plan is applied"
	case Malformed:
		return fault.OutputMismatch.Errorf("%s is repeated or malformed in the document, and cannot be read as %s", it.subject(), want)
	default:
		why = "does not exist"
	}
	return fault.OutputMissing.Errorf("%s %s, and is needed as %s", it.subject(), why, want)
}
