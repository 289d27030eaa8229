package planfile

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// Saved is what a state needs to know of a plan's new objects, beyond what their
// providers say.
type Saved struct {
	// Creates is keyed by address. It lacks those whose action is of a later Terraform.
	Creates map[string]Create
	// State is the one that the plan starts from, with its moves, imports and drift.
	State []byte
}

// Create is the plan for one new object.
type Create struct {
	// Provider is the address of the provider's configuration.
	Provider string
	// KeepsOld is set if the object that it replaces is deleted only afterwards.
	KeepsOld  bool
	Sensitive []statefile.Path
}

// The fields and values of planfile.proto, which Terraform and OpenTofu share.
const (
	planVersion     protowire.Number = 1
	planChanges     protowire.Number = 3
	changeProvider  protowire.Number = 8
	changeValues    protowire.Number = 9
	changeAddress   protowire.Number = 13
	valuesAction    protowire.Number = 1
	valuesSensitive protowire.Number = 4
	pathSteps       protowire.Number = 1
	stepAttribute   protowire.Number = 1
	stepKey         protowire.Number = 2
	keyMsgpack      protowire.Number = 1

	knownVersion                                           = 3
	actionCreate, actionDeleteAndCreate, actionCreateFirst = 1, 6, 7
)

// ReadSaved reads the plan's own file, which spares every apply that creates a run of
// show. It fails for a plan that is encrypted, or of an unknown format.
func ReadSaved(path string) (Saved, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return Saved{}, err
	}
	defer archive.Close()
	var plan wire.Message
	plan, planErr := fs.ReadFile(archive, "tfplan")
	state, stateErr := fs.ReadFile(archive, "tfstate")
	if planErr != nil || stateErr != nil || plan.Get(planVersion).Number() != knownVersion {
		return Saved{}, errors.New("the plan is of an unknown format")
	}
	saved := Saved{Creates: map[string]Create{}, State: state}
	for _, change := range plan.All(planChanges) {
		values := change.Get(changeValues)
		action := values.Get(valuesAction).Number()
		if action != actionCreate && action != actionDeleteAndCreate && action != actionCreateFirst {
			continue
		}
		create := Create{Provider: string(change.Get(changeProvider)), KeepsOld: action == actionCreateFirst}
		for _, path := range values.All(valuesSensitive) {
			create.Sensitive = append(create.Sensitive, statePath(path))
		}
		saved.Creates[string(change.Get(changeAddress))] = create
	}
	return saved, nil
}

// statePath stops short at a key that it cannot read, and so marks more.
func statePath(encoded wire.Message) (path statefile.Path) {
	for _, step := range encoded.All(pathSteps) {
		if name := step.Get(stepAttribute); name != nil {
			path = append(path, attributeStep(string(name)))
			continue
		}
		key := step.Get(stepKey).Get(keyMsgpack)
		keyType, err := msgpack.ImpliedType(key)
		if err != nil || keyType != cty.String && keyType != cty.Number {
			break
		}
		value, err := msgpack.Unmarshal(key, keyType)
		if err != nil {
			break
		}
		typed, _ := ctyjson.Marshal(value, cty.DynamicPseudoType) // a known string or number
		path = append(path, statefile.Step{Type: "index", Value: typed})
	}
	return path
}

func attributeStep(name string) statefile.Step {
	quoted, _ := json.Marshal(name) // a string always encodes
	return statefile.Step{Type: "get_attr", Value: quoted}
}
