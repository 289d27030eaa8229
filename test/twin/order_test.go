package twin

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// order knows which steps of a run Terraform must put in order. Any others may run at the same time.
type order struct {
	module module
	// before and after are the entries of the state.
	before []entry
	after  []entry
}

// logged is a step of the provider or of a provisioner, with its object's entry in the state.
type logged struct {
	entry
	line string
	// ends is set for the steps that end an object.
	ends bool
}

// of says which came first in the log, for each such pair.
func (o order) of(log []string) (pairs []string) {
	steps := o.locate(log)
	for i, first := range steps {
		for _, second := range steps[i+1:] {
			if o.holdsFor(first, second) {
				pairs = append(pairs, first.line+" BEFORE "+second.line)
			}
		}
	}
	return pairs
}

// locate finds the entry of each step: for one that ends an object in the state before, and otherwise in that after.
func (o order) locate(log []string) (steps []logged) {
	for _, line := range log {
		words := strings.Fields(line)
		step := logged{line: line, ends: words[0] == "delete" || words[0] == "deprovision"}
		entries := o.after
		if step.ends {
			entries = o.before
		}
		i := slices.IndexFunc(entries, func(e entry) bool { return e.id() == words[1] })
		if i >= 0 {
			step.entry = entries[i]
			steps = append(steps, step)
		}
	}
	return steps
}

func (o order) holdsFor(a, b logged) bool {
	switch {
	case a.id() == b.id():
		return true
	case a.address == b.address:
		// These are the halves of a replacement, unless one is left over from an earlier one.
		return a.ends != b.ends && !a.isLeftOver() && !b.isLeftOver()
	default:
		return a.ends == b.ends && (o.depends(a, b) || o.depends(b, a)) && !areApart(a.module, b.module)
	}
}

// depends asks the module as well as the state. A state lists dependencies that an apply does not wait
// for, as through a variable that nothing reads, and those that an edit has removed since.
func (o order) depends(a, b logged) bool {
	dependent, declared := o.module.find(a.block())
	return a.dependsOn(b.entry) && (!declared || o.module.waitsFor(dependent, b.block()))
}

// waitsFor reports whether a block, or a call around it, is sure to come after another block.
func (m module) waitsFor(b block, other int) bool {
	caller, _ := m.find(b.parent)
	if slices.Contains(b.uses, other) || slices.Contains(caller.uses, other) {
		return true
	}
	for _, outer := range m.outwards(b.id) {
		for _, otherOuter := range m.outwards(other) {
			if slices.Contains(outer.after, otherOuter.id) {
				return true
			}
		}
	}
	return false
}

// outwards returns a block and the calls around it.
func (m module) outwards(id int) []block {
	b, found := m.find(id)
	if !found {
		return nil
	}
	return append(m.outwards(b.parent), b)
}

// block returns the id of the block that the object was made for.
func (l logged) block() int { return blockOf(l.id()) }

func blockOf(name string) int {
	group, _ := testcloud.Name(name)
	id, _ := strconv.Atoi(group[strings.LastIndex(group, "b")+1:]) // Each group ends with it.
	return id
}

func (l logged) isLeftOver() bool { return l.ends && l.isDeposed() }

// areApart reports whether two modules lie in different instances of one call. A state's dependencies do not tell them apart.
func areApart(a, b string) bool {
	others := strings.Split(b, ".")
	for i, part := range strings.Split(a, ".") {
		if i < len(others) && part != others[i] {
			return instanceKey.ReplaceAllString(part, "") == instanceKey.ReplaceAllString(others[i], "")
		}
	}
	return false
}
