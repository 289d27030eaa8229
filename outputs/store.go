package outputs

import (
	"encoding/json"

	"github.com/tfsafe/tfsafe/internal/fault"
)

const (
	storedKey     = "tfsafe_outputs"
	storedVersion = 1
)

type storedSet struct {
	Version  int                     `json:"tfsafe_outputs"`
	FoldCase bool                    `json:"fold_case,omitempty"`
	Outputs  map[string]storedOutput `json:"outputs"`
}

// storedOutput holds its JSON inside strings, so that a database or API server
// that encodes the document again cannot round the numbers.
type storedOutput struct {
	Presence  string `json:"presence"`
	Sensitive *bool  `json:"sensitive"`
	Type      string `json:"type,omitempty"`
	Value     string `json:"value,omitempty"`
	Holes     string `json:"holes,omitempty"`
}

// Store returns the set as JSON from which [Parse], or [ParseAs] with [Stored],
// restores it with nothing lost. Sensitive values are in clear, so keep the
// result as a secret. Later releases will read it.
func (s Set) Store() []byte {
	stored := storedSet{Version: storedVersion, FoldCase: s.foldCase, Outputs: map[string]storedOutput{}}
	for name, it := range s.fields() {
		stored.Outputs[name] = storedOutput{
			Presence: it.presence.String(), Sensitive: &it.sensitive,
			Type: string(it.typ), Value: string(it.data), Holes: string(it.holes),
		}
	}
	data, _ := json.Marshal(stored) // strings and booleans always encode
	return data
}

func readStored(doc document) (Set, error) {
	if version, _ := wholeNumber(doc.get(storedKey)); version > storedVersion {
		return Set{}, newerFormat("the stored set", version, storedVersion)
	}
	var stored storedSet
	if json.Unmarshal(doc.root, &stored) != nil || stored.Version != storedVersion || stored.Outputs == nil {
		return Set{}, fault.Invalid.Errorf("the stored set is damaged; read the outputs from their source again")
	}
	all := fields{}
	for name, output := range stored.Outputs {
		it, ok := output.item()
		if !ok {
			it = item{presence: Malformed, sensitive: true}
		}
		all[name] = it
	}
	return newSet(all, stored.FoldCase), nil
}

func (o storedOutput) item() (it item, ok bool) {
	ok = o.Sensitive != nil
	read := func(text string) node {
		n, err := newNode([]byte(text))
		ok = ok && (err == nil || text == "")
		return n
	}
	presence, holes := presenceNamed(o.Presence), read(o.Holes)
	it = newItem(read(o.Value), read(o.Type), ok && *o.Sensitive)
	switch {
	case presence == Absent:
		return it, false
	case presence == Present || presence == Null:
		ok = ok && it.data != nil && holes == nil
	case holes != nil:
		it = it.withHoles(holes, presence)
	default:
		it = it.lacking(presence)
	}
	return it, ok && it.presence == presence
}
