package statefile_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

var mark = statefile.Mark{Owner: "me", Place: "a/b", Providers: map[string]string{"example.com/a/t": "1.0.0"}, Applied: "d"}

func TestRestampingChangesNothingElse(t *testing.T) {
	state := parse(t, document)
	data := state.Restamp("M", 9, statefile.Mark{})
	assert.Equal(t, state.Content(), parse(t, string(data)).Content())
	assert.Contains(t, string(data), `"check_results":[1]`)

	marked := parse(t, string(state.Restamp("M", 9, statefile.Mark{Owner: "before"})))
	marked = parse(t, string(marked.Restamp("N", 10, mark)))
	assert.Equal(t, []any{"N", uint64(10), mark}, []any{marked.Lineage, marked.Serial, marked.Mark})
	assert.Equal(t, 1, strings.Count(string(marked.Raw), `"name":"tfsafe_mark"`))
	assert.Equal(t, state.Addresses(), marked.Addresses())
	assert.Equal(t, state.Outputs["big"].Value, marked.Outputs["big"].Value)
	assert.NotEqual(t, state.Content(), marked.Content())

	blank := parse(t, string(parse(t, " \n").Restamp("M", 9, mark)))
	assert.Equal(t, mark, blank.Mark)
	assert.Empty(t, blank.Resources)
}

func TestAnObjectIsAddedBesideTheMark(t *testing.T) {
	marked := parse(t, string(new(statefile.State).Restamp("M", 1, mark)))
	for _, id := range []string{"old", "new"} {
		returned := statefile.Returned{Attributes: []byte(`{"id":"` + id + `"}`)}
		added, err := marked.With(statefile.Edits{Additions: []statefile.Addition{{Address: "t.a", Returned: returned}}})
		assert.NoError(t, err)
		marked = added
	}
	assert.Equal(t, mark, marked.Mark)
	assert.Equal(t, []string{"t.a"}, marked.Addresses())
	assert.Equal(t, `"new"`, marked.Objects()[0].ID)
}

func TestOutputsThatHeldTheFactsBecomeAMark(t *testing.T) {
	state := parse(t, `{"version": 4, "outputs": {"tfsafe_owner": {"value": "me"}, "tfsafe_module": {"value": "a/b digest"},
		"tfsafe_public_outputs": {"value": ["o"]}, "o": {"value": 1, "sensitive": true}}}`)
	assert.Equal(t, statefile.Mark{Owner: "me", Place: "a/b"}, state.Mark)
	assert.Equal(t, []string{"o"}, state.Public)
	assert.Len(t, state.Outputs, 1)

	pushed := parse(t, string(state.Restamp("L", 2, mark)))
	assert.Equal(t, mark, pushed.Mark)
	assert.Equal(t, []string{"o"}, pushed.Public)
	assert.True(t, pushed.Unconverted, "only an apply converts it")
}

func TestAListOfPublicOutputsThatAnApplyHasLeftIsNotTrusted(t *testing.T) {
	state := parse(t, `{"version": 4, "outputs": {"tfsafe_public_outputs": {"value": ["o"]}, "o": {"value": "secret", "sensitive": true}},
		"resources": [{"mode": "data", "type": "terraform_remote_state", "name": "tfsafe_mark",
			"instances": [{"attributes": {"defaults": {"value": {"owner": "me"}}}}]}]}`)
	assert.Empty(t, state.Public)
}

func TestAnOutputIsPublicOnlyWithTheValueThatWasChecked(t *testing.T) {
	digest := sha256.Sum256([]byte(`{"k":"\u003cv"}`))
	state := parse(t, fmt.Sprintf(`{"version": 4,
		"outputs": {"same": {"value": {"k": "\u003cv"}}, "changed": {"value": {"k": "secret"}}, "secret": {"value": ""}},
		"resources": [{"mode": "data", "type": "terraform_remote_state", "name": "tfsafe_public",
			"instances": [{"attributes": {"defaults": {"value": {"same": "%x", "changed": "%[1]x", "secret": ""}}}}]}]}`, digest))
	assert.Equal(t, []string{"same"}, state.Public)
	assert.Empty(t, state.Resources)
}

func TestWhichDifferencesAreWorthStoring(t *testing.T) {
	state := parse(t, document)
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{`"serial": 7`, `"serial": 8`, true},
		{`{"id": "d"}`, `{"id": "read anew"}`, true},
		{`"index_key": 2, "status"`, `"sensitive_attributes": [], "index_key":2,"status"`, true},
		{`"name": "d"`, `"name": "renamed"`, false},
		{`.west`, `.east`, false},
		{`"deposed": "00"`, `"deposed": "00", "private": "eA=="`, false},
		{`"deposed": "00"`, `"deposed": "00", "schema_version": 2`, false},
		{`"deposed": "00"`, `"deposed": "00", "a_later_field": 1`, false},
	} {
		assert.Contains(t, document, c.old)
		edited := parse(t, strings.Replace(document, c.old, c.new, 1))
		assert.Equal(t, c.same, state.SameRecords(edited), c.new)
	}
	assert.True(t, state.SameRecords(parse(t, string(state.Restamp("M", 9, mark)))))
}
