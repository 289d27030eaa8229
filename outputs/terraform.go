package outputs

import (
	"github.com/tfsafe/tfsafe/internal/fault"
)

const newestState = 4

func readOutputJSON(doc document) (Set, error) {
	return newSet(readEntries(unwrap(doc), terraformEntry), false), nil
}

func readEntries(entries members, read func(entry members) item) fields {
	all := fields{}
	for _, m := range entries {
		entry := m.value.members()
		it := read(entry)
		if len(entry) == 0 || entry.repeats() {
			it = it.lacking(Malformed)
		}
		all.add(m.key, it)
	}
	return all
}

// terraformEntry treats an output as sensitive if its flag is malformed.
func terraformEntry(entry members) item {
	typ := entry.get("type")
	it := newItem(entry.get("value"), typ, entry.get("sensitive").isSet() || isSecure(typ.text()))
	if it.data != nil {
		return it
	}
	switch stated := presenceNamed(entry.get("presence").text()); {
	case stated == Withheld, stated == Unknown:
		return it.lacking(stated)
	case stated == Absent && it.sensitive:
		return it.lacking(Withheld)
	default:
		return it.lacking(Malformed)
	}
}

// outputsIn returns the members of an object of outputs, which may be missing.
func outputsIn(outputs node) (members, error) {
	if outputs != nil && outputs.kind() != kindObject && outputs.kind() != kindNull {
		return nil, fault.Invalid.Errorf("the document is damaged: its outputs are a JSON %s, not an object; save it again", outputs.kind())
	}
	return outputs.members(), nil
}

func readTerraform(outputs node, read func(members) item) (Set, error) {
	entries, err := outputsIn(outputs)
	return newSet(readEntries(entries, read), false), err
}

func readState(doc document) (Set, error) {
	switch version, _ := wholeNumber(doc.get("version")); {
	case doc.get("encrypted_data") != nil:
		return Set{}, fault.Invalid.Errorf("the state is encrypted; use the output of \"tofu output -json\" or \"tofu state pull\"")
	case version > newestState:
		return Set{}, newerFormat("the state", version, newestState)
	case version == newestState:
		return readTerraform(doc.get("outputs"), terraformEntry)
	case version >= 1:
		return readLegacyState(doc, version)
	default:
		return Set{}, fault.Invalid.Errorf("the state has an unreadable format version; save it again")
	}
}

// readLegacyState reads what Terraform wrote before 0.12.
func readLegacyState(doc document, version int) (Set, error) {
	var outputs node
	for _, module := range doc.get("modules").elements() {
		module := module.members()
		if path := module.get("path").elements(); len(path) == 1 && path[0].text() == "root" {
			outputs = module.get("outputs")
		}
	}
	entries, err := outputsIn(outputs)
	switch {
	case err != nil:
		return Set{}, err
	case len(entries) == 0 && doc.get("backend").get("type") != nil:
		return Set{}, fault.Invalid.Errorf("this is .terraform/terraform.tfstate, which only points to a backend; use the output of \"terraform state pull\"")
	case version > 1:
		return newSet(readEntries(entries, terraformEntry), false), nil
	}
	all := fields{}
	for _, m := range entries {
		all.add(m.key, newItem(m.value, nil, false))
	}
	return newSet(all, false), nil
}

func readShow(doc document) (Set, error) {
	if err := checkMajor("the output of \"show -json\"", doc.get("format_version")); err != nil {
		return Set{}, err
	}
	if doc.hasAny("planned_values", "output_changes") {
		return readPlan(doc)
	}
	return readTerraform(doc.get("values").get("outputs"), func(entry members) item {
		it := terraformEntry(entry)
		if it.data == nil && it.typ != nil && !it.sensitive {
			return newItem(node("null"), it.typ, false) // "show" may omit a null
		}
		return it
	})
}

// readPlan gives the outputs as they will be after the apply. Types are only in
// planned_values; nulls and partly known values are only in output_changes.
func readPlan(doc document) (Set, error) {
	if doc.get("errored").isTrue() {
		return Set{}, fault.OutputMissing.Errorf("the plan failed, so its outputs are incomplete; fix its errors and plan again")
	}
	planned, err := outputsIn(doc.get("planned_values").get("outputs"))
	if err != nil {
		return Set{}, err
	}
	changes, err := outputsIn(doc.get("output_changes"))
	if err != nil {
		return Set{}, err
	}
	all := readEntries(planned, func(entry members) item {
		it := terraformEntry(entry)
		if it.data == nil {
			return it.lacking(Unknown)
		}
		return it
	})
	for name, changed := range readEntries(changes, plannedChange) {
		it, isPlanned := all[name]
		changed.typ, changed.sensitive = it.typ, changed.sensitive || it.sensitive
		switch {
		case changed.presence == Absent:
			delete(all, name)
		case isPlanned && it.presence != Unknown && changed.presence != Unknown:
			it.sensitive = changed.sensitive
			all[name] = it
		default:
			all[name] = changed
		}
	}
	return newSet(all, false), nil
}

func plannedChange(change members) item {
	if actions := change.get("actions").elements(); len(actions) == 1 && actions[0].text() == "delete" {
		return item{}
	}
	after := change.get("after")
	if after == nil {
		after = node("null")
	}
	return newItem(after, nil, marksAny(change.get("after_sensitive"))).withHoles(change.get("after_unknown"), Unknown)
}
