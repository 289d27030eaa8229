package twin

// binary is a Terraform or an OpenTofu.
type binary struct{ product, version string }

// abilities are the parts of the language that not every binary has.
type abilities struct {
	removed bool
	// functions are those of providers.
	functions bool
	// ephemeral includes write-only arguments.
	ephemeral bool
	actions   bool
	enabled   bool
}

// A history starts with one of the first two binaries, and can change to any.
var binaries = []binary{
	{"terraform", "1.14.9"}, {"opentofu", "1.11.5"},
	{"terraform", "1.15.5"}, {"terraform", "1.9.8"}, {"terraform", "1.5.7"}, {"opentofu", "1.9.1"},
}

func (b binary) abilities() abilities {
	switch b.version {
	case "1.14.9", "1.15.5":
		return abilities{removed: true, functions: true, ephemeral: true, actions: true}
	case "1.11.5":
		return abilities{removed: true, functions: true, ephemeral: true, enabled: true}
	case "1.9.8":
		return abilities{removed: true, functions: true}
	default:
		return abilities{}
	}
}

// abilities returns what all the history's binaries can do, so that a change of binary leaves the module as it is.
func (h history) abilities() abilities {
	can := h.setup.binary.abilities()
	for _, s := range h.steps {
		change, ok := s.(changeBinary)
		if ok {
			other := change.to.abilities()
			can.removed = can.removed && other.removed
			can.functions = can.functions && other.functions
			can.ephemeral = can.ephemeral && other.ephemeral
			can.actions = can.actions && other.actions
			can.enabled = can.enabled && other.enabled
		}
	}
	return can
}
