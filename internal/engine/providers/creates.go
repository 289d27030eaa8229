package providers

import (
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// Create is a change that may create an object, and what the configuration says of it.
// That is nothing if its address cannot be read.
type Create struct {
	Address, Type string
	tfconfig.Resource
}

// CreatesIn picks them from a plan of the module.
func CreatesIn(changes []exec.Change, module *worktree.Module) (creates []Create) {
	for _, change := range changes {
		if ledger.Creates(change.Action) {
			creates = append(creates, blockOf(change.Address, module))
		}
	}
	return creates
}

func blockOf(instance string, module *worktree.Module) Create {
	at, _ := address.Parse(instance, "")
	block := Create{Address: instance, Resource: module.Graph().Resource(at.Module, at.Resource)}
	block.Type, _, _ = strings.Cut(at.Resource, ".")
	return block
}

// StateOnly reports whether the object is nowhere but in the state, and making it does nothing else.
func (c Create) StateOnly() bool {
	host, name, _ := strings.Cut(c.Provider, "/hashicorp/")
	official := host == tfconfig.DefaultRegistry(false) || host == tfconfig.DefaultRegistry(true)
	return !c.Provisioned && (c.Provider == tfconfig.BuiltinProvider || official && slices.Contains([]string{"random", "tls", "time", "null"}, name))
}
