package outputs_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

// TestCorpus reads other projects' files, which are not in this repository.
// TFSAFE_CORPUS names a directory with a subdirectory for each kind. What each
// file should give is worked out with encoding/json.
func TestCorpus(t *testing.T) {
	corpus := os.Getenv("TFSAFE_CORPUS")
	if corpus == "" {
		t.Skip("TFSAFE_CORPUS is not set")
	}
	for kind, format := range map[string]outputs.Format{
		"arm": outputs.ARM, "output": outputs.OutputJSON, "show": outputs.Show, "state": outputs.State, "uistream": outputs.Events,
	} {
		paths, err := filepath.Glob(filepath.Join(corpus, kind, "*"))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			t.Run(kind+"/"+filepath.Base(path), func(t *testing.T) { checkCorpusFile(t, format, path) })
		}
	}
}

type object = map[string]any

func checkCorpusFile(t *testing.T, format outputs.Format, path string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	want := referenceEntries(format, decodeAll(t, data))
	set, err := outputs.Parse(data)
	if want == nil {
		require.ErrorIs(t, err, outputs.ErrMissing)
		return
	}
	require.NoError(t, err)
	named, err := outputs.ParseAs(format, data)
	require.NoError(t, err)
	require.Equal(t, named, set)

	require.Equal(t, len(want), set.Len())
	for name, entry := range want {
		got := lookup(t, set, name)
		assert.Contains(t, set.Names(), name)
		assert.Equal(t, dig(entry, "sensitive") == true, got.Sensitive(), name)
		if typ := dig(entry, "type"); typ != nil {
			assert.Equal(t, []any{typ}, decodeAll(t, got.Type()), name)
		}
		if value, known := entry.(object)["value"]; known || format == outputs.ARM {
			assert.Equal(t, []any{value}, decodeAll(t, got.JSON()), name)
			assert.Equal(t, value, get[any](t, set, name), name)
		} else {
			assert.Equal(t, outputs.Unknown, got.Presence(), name)
		}
	}
}

// referenceEntries returns nil for a document that must be refused.
func referenceEntries(format outputs.Format, documents []any) object {
	root := documents[0]
	first := func(candidates ...any) object {
		for _, candidate := range candidates {
			if entries, ok := candidate.(object); ok {
				return entries
			}
		}
		return nil
	}
	switch format {
	case outputs.ARM:
		return first(dig(root, "properties.outputs"), dig(root, "outputs"))
	case outputs.Show:
		return first(dig(root, "values.outputs"), dig(root, "planned_values.outputs"), object{})
	case outputs.Events:
		if events, gathered := root.([]any); gathered {
			documents = events
		}
		return first(dig(documents[len(documents)-1], "outputs"))
	case outputs.State:
		modules, _ := dig(root, "modules").([]any)
		if i := slices.IndexFunc(modules, func(m any) bool { return len(dig(m, "path").([]any)) == 1 }); i >= 0 {
			root = modules[i]
		}
		entries := first(dig(root, "outputs"), object{})
		for name, entry := range entries {
			if text, bare := entry.(string); bare {
				entries[name] = object{"value": text}
			}
		}
		return entries
	default:
		return first(root)
	}
}

func dig(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		members, _ := value.(object)
		value = members[key]
	}
	return value
}

func decodeAll(t require.TestingT, data []byte) []any {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var documents []any
	for decoder.More() {
		var document any
		require.NoError(t, decoder.Decode(&document))
		documents = append(documents, document)
	}
	return documents
}
