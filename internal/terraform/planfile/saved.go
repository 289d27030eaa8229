package planfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// Saved is what a state needs to know of the objects that a plan creates or updates, beyond what
// their providers say.
type Saved struct {
	// Writes is keyed by address. It lacks those with an action or a field of a later Terraform.
	Writes map[string]Write
	// State is the one that the plan starts from, with its moves, imports and drift.
	State []byte
}

// Write is the plan for one such object.
type Write struct {
	// Provider is the address of the provider's configuration.
	Provider string
	// Replaces is set if it replaces an object, and KeepsOld if that is deleted only afterwards.
	Replaces, KeepsOld bool
	// Sensitive lacks the paths inside values that are not known yet.
	Sensitive []statefile.Path
	// Planned is the object as the plan has it, in MessagePack. It is nil for a plan that only show can open.
	Planned []byte
	// OnlySensitive is set for an update that changes no value.
	OnlySensitive bool
}

// The fields and values of planfile.proto, which Terraform and OpenTofu share.
const (
	planVersion     protowire.Number = 1
	planChanges     protowire.Number = 3
	changeProvider  protowire.Number = 8
	changeValues    protowire.Number = 9
	changeAddress   protowire.Number = 13
	valuesAction    protowire.Number = 1
	valuesEncoded   protowire.Number = 2
	valuesSensitive protowire.Number = 4
	pathSteps       protowire.Number = 1
	stepAttribute   protowire.Number = 1
	stepKey         protowire.Number = 2
	valueMsgpack    protowire.Number = 1

	knownVersion = 3

	actionCreate          = 1
	actionUpdate          = 3
	actionDeleteAndCreate = 6
	actionCreateFirst     = 7
)

// No field of a ResourceInstanceChange or its Change, up to these numbers, adds anything else to a state.
const (
	lastChangeField protowire.Number = 14
	lastValuesField protowire.Number = 8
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
	saved := Saved{Writes: map[string]Write{}, State: state}
	for _, change := range plan.All(planChanges) {
		values := change.Get(changeValues)
		action := values.Get(valuesAction).Number()
		writes := slices.Contains([]uint64{actionCreate, actionUpdate, actionDeleteAndCreate, actionCreateFirst}, action)
		if !writes || hasFieldPast(change, lastChangeField) || hasFieldPast(values, lastValuesField) {
			continue
		}
		beforeAndAfter := values.All(valuesEncoded)
		write := Write{
			Provider:      string(change.Get(changeProvider)),
			Replaces:      action == actionDeleteAndCreate || action == actionCreateFirst,
			KeepsOld:      action == actionCreateFirst,
			OnlySensitive: action == actionUpdate && len(beforeAndAfter) == 2 && bytes.Equal(beforeAndAfter[0], beforeAndAfter[1]),
		}
		write.Planned = values.Get(valuesEncoded).Get(valueMsgpack)
		for _, path := range values.All(valuesSensitive) {
			write.Sensitive = append(write.Sensitive, statePath(path))
		}
		saved.Writes[string(change.Get(changeAddress))] = write
	}
	return saved, nil
}

func hasFieldPast(message wire.Message, last protowire.Number) bool {
	later, err := message.Filter(func(f wire.Field) bool { return f.Number > last })
	return err != nil || len(later) > 0
}

// statePath stops short at a key that it cannot read, and so marks more.
func statePath(encoded wire.Message) (path statefile.Path) {
	for _, step := range encoded.All(pathSteps) {
		if name := step.Get(stepAttribute); name != nil {
			path = append(path, statefile.AttributeStep(string(name)))
			continue
		}
		key := step.Get(stepKey).Get(valueMsgpack)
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
