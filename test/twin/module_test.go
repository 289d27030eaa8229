package twin

import (
	"fmt"
	"slices"
)

// module is a root module and all its children, as one list. A block refers only to earlier
// ones, and a reference to a block that is not there is left out. So any part of a module is valid.
type module []block

// block is one resource, data source or module call.
type block struct {
	// id is for life, and names the block's objects in the cloud.
	id   int
	kind kind
	// parent is the call whose module holds the block, or 0 for the root.
	parent int
	repeat repeat
	size   int
	// uses, after and trigger are the siblings in its arguments, in depends_on and in replace_triggered_by.
	uses    []int
	after   []int
	trigger int
	// provider is an alias that the root module declares, or empty.
	provider alias
	traits   []trait

	// value and generation count the edits that update and that replace the objects.
	value      int
	generation int
	// succeeded is set once a file has gone to the type's successor.
	succeeded bool
	// renames counts the changes of label, and moved says whether the last has a moved block.
	renames int
	moved   bool
	// removal, if set, leaves only a removed block.
	removal removal
}

type kind string

const (
	object kind = "resource"
	// lookup reads the objects of the first block that it uses, so it is read late when they change.
	lookup kind = "data"
	call   kind = "module"
	// file is a resource whose objects have fixed names. A create waits until its name is free, so no other block refers to one.
	file kind = "file"
)

type repeat string

const (
	once    repeat = ""
	count   repeat = "count"
	forEach repeat = "for_each"
)

type alias string

const (
	// fixed is configured from constants, and a login that is ephemeral if it can be.
	fixed alias = "fixed"
	// late is configured from the resource whose id is anchor.
	late alias = "late"
)

const anchor = 1

type removal string

const (
	forgotten removal = "false"
	destroyed removal = "true"
)

type trait string

const (
	createBeforeDestroy trait = "create_before_destroy"
	preventDestroy      trait = "prevent_destroy"
	ignoreChanges       trait = "ignore_changes"
	precondition        trait = "precondition"
	postcondition       trait = "postcondition"
	enabled             trait = "enabled"
	provisioned         trait = "a provisioner"
	deprovisioned       trait = "a destroy-time provisioner"
	announced           trait = "actions"
	greeted             trait = "an action after each create"
	secretInside        trait = "a sensitive value inside one that the plan does not know"
	imported            trait = "an import"
	variable            trait = "a variable"
	sensitive           trait = "a sensitive value"
	ephemeralVariable   trait = "an ephemeral variable"
	ephemeralResource   trait = "an ephemeral resource"
	shown               trait = "an output"
)

func (b block) has(t trait) bool { return slices.Contains(b.traits, t) }

// group is the end of the name that the block's objects have in the cloud.
func (b block) group() string { return fmt.Sprint("b", b.id) }

func (b block) label() string {
	if b.renames == 0 {
		return b.group()
	}
	return fmt.Sprint(b.group(), "_", b.renames)
}

// address is the block's in its own module.
func (b block) address() string { return b.typeName() + "." + b.label() }

func (b block) typeName() string {
	if b.succeeded {
		return "twin_file_v2"
	}
	return map[kind]string{object: "twin_object", file: "twin_file", lookup: "data.twin_lookup", call: "module"}[b.kind]
}

// find returns a block that can be referred to.
func (m module) find(id int) (block, bool) {
	i := slices.IndexFunc(m, func(b block) bool { return b.id == id && b.removal == "" })
	if i < 0 {
		return block{}, false
	}
	return m[i], true
}

// all returns those of the blocks that can be referred to.
func (m module) all(ids ...int) (blocks []block) {
	for _, id := range ids {
		b, found := m.find(id)
		if found {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// first returns the address of a block's first instance, and its group in the cloud.
// It returns false if there is no such instance.
func (m module) first(id int) (address, group string, exists bool) {
	b, found := m.find(id)
	if !found || b.repeat != once && b.size == 0 {
		return "", "", false
	}
	address = b.address() + map[repeat]string{count: "[0]", forEach: `["k0"]`}[b.repeat]
	if b.parent == 0 {
		return address, b.group(), true
	}
	outer, prefix, exists := m.first(b.parent)
	return outer + "." + address, prefix + "i0" + b.group(), exists
}
