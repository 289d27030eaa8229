package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe"
)

// history is all that one play consists of.
type history struct {
	setup  setup
	module module
	steps  []step
}

// setup is what stays the same throughout a history, and the first binary.
type setup struct {
	binary binary
	// source is the provider's address. One without a host changes with the product.
	source    string
	aliases   []alias
	caches    bool
	protocol5 bool

	// gateway is Always for the path of a large provider, and Auto for that of a small one.
	gateway tfsafe.Mode
	scripts tfsafe.Mode
	pool    bool
	inPlace bool
	// lockFile gives tfsafe's module the lock file that plain Terraform has written.
	lockFile bool
	// remote gives tfsafe an http backend, to which Terraform saves only every 20 seconds.
	remote bool
	stash  bool

	// quick plays only tfsafe's twin, and has a quick check and a full plan follow each step.
	quick bool
	// readers are added to the root module.
	readers []reader
}

// String shows the first module as its files, and the steps as their values.
func (h history) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "setup: %+v\n", h.setup)
	files := render(h.module, h.setup, h.abilities())
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, files[name])
	}
	text.WriteString("-- steps --\n")
	for _, s := range h.steps {
		fmt.Fprintln(&text, describe(s))
	}
	return text.String()
}

func describe(s step) string { return strings.TrimPrefix(fmt.Sprintf("%T%+[1]v", s), "twin.") }

// shrink drops steps and blocks, one at a time, for as long as the history still fails.
func shrink(h history, fails func(history) bool) history {
	for {
		before := len(h.steps) + len(h.module)
		for i := len(h.steps) - 1; i >= 0; i-- {
			shorter := h
			shorter.steps = slices.Delete(slices.Clone(h.steps), i, i+1)
			if fails(shorter) {
				h = shorter
			}
		}
		for i := len(h.module) - 1; i >= 0; i-- {
			smaller := h
			smaller.module = slices.Delete(slices.Clone(h.module), i, i+1)
			if fails(smaller) {
				h = smaller
			}
		}
		if len(h.steps)+len(h.module) == before {
			return h
		}
	}
}
