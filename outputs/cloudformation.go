package outputs

import "github.com/tfsafe/tfsafe/internal/fault"

// listsStackOutputs recognises the result of --query 'Stacks[0].Outputs'.
func listsStackOutputs(root node) bool {
	return at(root.elements(), 0).get("OutputKey").kind() == kindString
}

func readCloudFormation(doc document) (Set, error) {
	outputs := doc.root
	if outputs.kind() == kindObject {
		stack := doc.members
		if doc.hasAny("Stacks") {
			stacks := doc.get("Stacks").elements()
			if len(stacks) != 1 {
				return Set{}, fault.Invalid.Errorf("the document describes %d stacks; ask for one with --stack-name", len(stacks))
			}
			stack = stacks[0].members()
		}
		if outputs = stack.get("Outputs"); outputs.kind() != kindArray {
			return Set{}, fault.OutputMissing.Errorf("the stack (StackStatus %.40q) holds no outputs: it has not finished, failed or declares none", stack.get("StackStatus").text())
		}
	}
	all := fields{}
	for i, output := range outputs.elements() {
		entry := output.members()
		name := entry.get("OutputKey")
		if name.kind() != kindString {
			return Set{}, fault.Invalid.Errorf("the stack's output at index %d has no OutputKey; save the document again without --query", i)
		}
		it := newItem(entry.get("OutputValue"), nil, false)
		if it.data == nil || entry.repeats() {
			it = it.lacking(Malformed)
		}
		all.add(name.text(), it)
	}
	return newSet(all, false), nil
}
