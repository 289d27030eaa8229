package outputs

import (
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// detect names a document's format, or gives "". Each test looks at the kind of
// a member as well as its key, since an output may be called "version" too.
func detect(doc document) Format {
	switch {
	case doc.root.kind() == kindString:
		return ARM
	case listsStackOutputs(doc.root), doc.get("Stacks").kind() == kindArray,
		doc.get("StackName").kind() == kindString && doc.hasAny("Outputs", "StackStatus"):
		return CloudFormation
	case doc.root.kind() != kindObject, isARMTemplate(doc):
		return ""
	case doc.get(storedKey).kind() == kindNumber:
		return Stored
	case doc.get("@level").kind() == kindString:
		return Events
	case doc.get("format_version").kind() == kindString:
		if isShow(doc) {
			return Show
		}
		return ""
	case doc.get("encrypted_data").kind() == kindString,
		doc.get("version").kind() == kindNumber && doc.hasAny("lineage", "serial", "terraform_version", "modules", "resources", "outputs", "backend"):
		return State
	case isDeployment(deploymentOf(doc)):
		return ARM
	}
	entries := unwrap(doc)
	if !mostlyEntries(entries) {
		return ""
	}
	return dialect(entries)
}

// accepts reports whether a document, detected as given, can be read as f.
func (f Format) accepts(doc document, detected Format) bool {
	switch f {
	case Pulumi:
		return doc.root.kind() == kindObject
	case OutputJSON, ARM:
		// Their bare maps look alike, and may hold too many odd entries to detect.
		bare := doc.root.kind() == kindObject && !isARMTemplate(doc) && !isDeployment(deploymentOf(doc))
		return detected == f || bare && (detected == OutputJSON || detected == ARM || detected == "" && slices.ContainsFunc(unwrap(doc), isEntry))
	default:
		return detected == f
	}
}

func unmatched(doc document, detected, want Format) error {
	switch {
	case detected != "":
		return fault.Invalid.Errorf("the document on line %d has the format %q, not %q", doc.line, detected, want)
	case isARMTemplate(doc):
		return fault.Invalid.Errorf("the document on line %d is an ARM template or parameter file, and holds no deployed outputs; give the deployment's result", doc.line)
	case doc.get("error").kind() == kindObject:
		return fault.Invalid.Errorf("the document on line %d is an error response, and holds no outputs", doc.line)
	case want != "":
		return fault.Invalid.Errorf("the document on line %d does not have the format %q", doc.line, want)
	default:
		return fault.Invalid.Errorf("the document on line %d holds no outputs in a known format; for Terraform give the whole of \"terraform output -json\", with no output name, and for Pulumi's plain values name the format %q", doc.line, Pulumi)
	}
}

// isShow tells "show -json" from other commands that print a format_version.
func isShow(doc document) bool {
	return doc.hasAny("values", "planned_values", "output_changes", "terraform_version") || len(doc.members) == 1
}

func isARMTemplate(doc document) bool { return doc.get("$schema").kind() == kindString }

// unwrap returns the entries under "outputs", as Dev Center and tfsafe's --json
// give them, or else the document's own.
func unwrap(doc document) members {
	if wrapped := doc.get("outputs"); wrapped.kind() == kindObject && !isEntry(member{value: wrapped}) {
		return wrapped.members()
	}
	return doc.members
}

// isEntry recognises {"type": …, "value": …, "sensitive": …} and its variants.
func isEntry(m member) bool {
	entry := m.value.members()
	typ := entry.getFold("type")
	typed := typ.kind() == kindString || typ.kind() == kindArray
	return entry.get("sensitive").kind() == kindBool ||
		typed && (entry.getFold("value") != nil || isARMType(typ.text()))
}

// mostlyEntries tolerates a few malformed outputs among well-formed ones.
func mostlyEntries(all members) bool {
	count := 0
	for _, m := range all {
		if isEntry(m) {
			count++
		}
	}
	return 2*count >= len(all)
}

// dialect tells a map of ARM outputs from Terraform's, which always says
// "sensitive" and never capitalises a type. Dev Center does both.
func dialect(all members) Format {
	terraform, arm := 0, 0
	for _, m := range all {
		entry := m.value.members()
		typ := entry.getFold("type")
		switch name := typ.text(); {
		case isSecure(name), name != strings.ToLower(name):
			arm++
		case entry.get("sensitive") != nil, typ.kind() == kindArray, name == kindNumber:
			terraform++
		case name != "":
			arm++
		}
	}
	if arm > terraform {
		return ARM
	}
	return OutputJSON
}

// repeatsEnvelopeKey reports a repeat among the keys that lead to the outputs.
// A repeated output spoils only itself.
func (d document) repeatsEnvelopeKey() bool {
	return d.repeats() && slices.DeleteFunc(slices.Clone(d.members), isEntry).repeats()
}
