package inputs

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// Scope holds the resources that the caller has singled out.
type Scope struct {
	Targets, Replace []address.Address
	// Imports maps each address to the ID of its object.
	Imports map[address.Address]string
}

func resolveScope(d Deployment, secrets *Secrets) (scope Scope, err error) {
	if scope.Targets, err = Arguments(d.Targets, d.ModuleName, secrets); err != nil {
		return scope, err
	}
	if scope.Replace, err = Arguments(d.Replace, d.ModuleName, secrets); err != nil {
		return scope, err
	}
	scope.Imports = map[address.Address]string{}
	for text, id := range d.Imports {
		to, err := address.Parse(text, d.ModuleName)
		if err != nil {
			return scope, err
		}
		if strings.TrimSpace(id) == "" || scope.Imports[to] != "" {
			return scope, fault.Invalid.Errorf("the import of %s needs exactly one ID", to.Text)
		}
		scope.Imports[to] = id
	}
	for _, a := range slices.AppendSeq(slices.Clone(scope.Replace), maps.Keys(scope.Imports)) {
		if !a.Managed() {
			return scope, fault.Invalid.Errorf("%s cannot be replaced or imported: name one instance of a resource", a.Text)
		}
	}
	return scope, nil
}

func (s Scope) importsByText() map[string]string {
	imports := map[string]string{}
	for to, id := range s.Imports {
		imports[to.Text] = id
	}
	return imports
}

// Arguments reads addresses that Terraform takes only as arguments, which other users can see.
func Arguments(texts []string, moduleName string, secrets *Secrets) (addresses []address.Address, err error) {
	for _, text := range texts {
		a, err := address.Parse(text, moduleName)
		if err != nil {
			return nil, err
		}
		if shown := secrets.Address(a.Text); shown != a.Text {
			return nil, fault.Invalid.Errorf("%s holds a secret, which would be in Terraform's arguments: name the whole resource", shown)
		}
		addresses = append(addresses, a)
	}
	return addresses, nil
}
