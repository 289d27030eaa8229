package outputs

import (
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
)

func isSecure(typeName string) bool { return strings.HasPrefix(strings.ToLower(typeName), "secure") }

func isARMType(typeName string) bool {
	switch strings.ToLower(typeName) {
	case "string", "int", "bool", "object", "array":
		return true
	default:
		return isSecure(typeName)
	}
}

// deploymentOf returns where a deployment's fields would be: under
// "properties" in the REST API, and at the top in "az stack" and PowerShell.
func deploymentOf(doc document) members {
	if properties := doc.get("properties"); properties.kind() == kindObject && !isEntry(member{value: properties}) {
		return properties.members()
	}
	if doc.getFold("provisioningState").kind() == kindString {
		return doc.members
	}
	return nil
}

func isDeployment(deployment members) bool {
	return deployment.getFold("provisioningState").kind() == kindString || deployment.getFold("outputs") != nil
}

func readARM(doc document) (Set, error) {
	if doc.root.kind() == kindString {
		content, err := newNode([]byte(doc.root.text()))
		if err == nil {
			doc = newDocument(content, doc.line)
		}
		if err != nil || !mostlyEntries(doc.members) {
			return Set{}, fault.Invalid.Errorf("the string on line %d does not hold a JSON object of ARM outputs, as output_content does", doc.line)
		}
	}
	entries := unwrap(doc)
	if deployment := deploymentOf(doc); isDeployment(deployment) {
		outputs := deployment.getFold("outputs")
		if !outputs.isSet() {
			return Set{}, fault.OutputMissing.Errorf("the ARM response (provisioningState %.40q) holds no outputs: the deployment has not finished, failed, was only validated or declares none",
				deployment.getFold("provisioningState").text())
		}
		var err error
		if entries, err = outputsIn(outputs); err != nil {
			return Set{}, err
		}
	}
	return newSet(readEntries(entries, armEntry), true), nil
}

// armEntry reads the lack of a value as ARM means it: withheld if the output is
// secure, and otherwise null.
func armEntry(entry members) item {
	typ, value := entry.getFold("type"), entry.getFold("value")
	it := newItem(value, typ, isSecure(typ.text()) || entry.getFold("sensitive").isSet())
	switch {
	case value != nil && value.kind() != kindNull:
		return it
	case entry.get("presence") != nil:
		return terraformEntry(entry) // as Set.MarshalJSON wrote it
	case it.sensitive:
		return it.lacking(Withheld)
	case value == nil && it.typ == nil:
		return it.lacking(Malformed)
	default:
		return newItem(node("null"), typ, false)
	}
}
