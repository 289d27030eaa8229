package providers

import (
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

func TestARequestIsMatchedOnlyForCertain(t *testing.T) {
	files := journal.Files(t.TempDir())
	log, err := os.Create(files.Log().Stdout())
	require.NoError(t, err)
	defer log.Close()
	write := func(text string) {
		_, err := log.WriteString(text)
		require.NoError(t, err)
	}
	line := func(kind, address string) string {
		return `{"type":"apply_` + kind + `","hook":{"resource":{"addr":"` + address + `"},"action":"create"}}` + "\n"
	}
	h := newHost(files, []Create{{Address: "t.a", Type: "t"}, {Address: "t.b", Type: "t"}, {Address: "t.c", Type: "t"}, {Address: "t.d", Type: "t"}, {Address: "u.a", Type: "u"}}, nil)
	defer h.journal.Close()

	claims := func(resourceType string, wantCertain bool, want ...int) {
		t.Helper()
		candidates, certain := h.claim(resourceType)
		assert.ElementsMatch(t, want, candidates)
		assert.Equal(t, wantCertain, certain)
	}

	claims("u", false, 4) // the request may be for a create that is not in the header
	h.AwaitTurn(t.Context(), "t")
	h.AwaitTurn(t.Context(), "u")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	h.AwaitTurn(stopped, "t")
	write(line("start", "u.a") + line("start", "t.b") + line("start", "t.c")[:20])
	claims("t", true, 1)
	assert.Empty(t, h.byType["t"].turn, "the turn has ended")
	claims("u", true, 4)
	claims("unplanned", false)

	write(line("start", "t.c")[20:] + line("start", "t.a"))
	claims("t", false, 0, 2)
	write(line("errored", "t.a") + "a torn line\n")
	claims("t", false, 0, 2, 3)
}

func TestCreatesThatWereMixedUpSpoilNoLaterOne(t *testing.T) {
	files := journal.Files(t.TempDir())
	announce := func(addresses ...string) {
		var lines string
		for _, address := range addresses {
			lines += `{"type":"apply_start","hook":{"resource":{"addr":"` + address + `"},"action":"create"}}` + "\n"
		}
		require.NoError(t, os.WriteFile(files.Log().Stdout(), []byte(lines), 0o600))
	}
	h := newHost(files, []Create{{Address: "t.a", Type: "t"}, {Address: "t.b", Type: "t"}, {Address: "t.c", Type: "t"}}, nil)
	defer h.journal.Close()

	announce("t.a", "t.b")
	for range 2 {
		candidates, certain := h.claim("t")
		assert.ElementsMatch(t, []int{0, 1}, candidates)
		assert.False(t, certain)
	}
	announce("t.a", "t.b", "t.c")
	candidates, certain := h.claim("t")
	assert.Equal(t, []int{2}, candidates)
	assert.True(t, certain)
}

func TestAnUpdateOrDeleteIsMatchedOnlyForCertain(t *testing.T) {
	ask := func(attributes string, deletes bool) look {
		return look{gateway.PriorOf("t", statefile.Instance{Attributes: json.RawMessage(attributes)}), deletes}
	}
	watch := Watch{Header: &recording.Header{Changes: make([]recording.Change, 8)}, alterations: []alteration{
		{look: ask(`{"id":"a","zone":1}`, true)},
		{look: ask(`{"id":"a","zone":2}`, true)},
		{look: ask(`{"id":"b","zone":1}`, true)},
		{look: ask(`{"zone":1}`, true)},
		{look: ask(`{"zone":1}`, true)},
		{look: ask(`{"zone":1}`, false), hasAction: true},
		{look: ask(`{"id":"c"}`, false)},
		{look: ask(`{"id":"c"}`, false)},
	}}
	watch.groupAlikeDeletes()
	var groups []int
	for _, change := range watch.Header.Changes {
		groups = append(groups, change.Group)
	}
	assert.Equal(t, []int{0, 0, 0, 4, 4, 0, 0, 0}, groups)

	h := newHost(journal.Files(t.TempDir()), nil, watch.alterations)
	h.recorder = &recording.Recorder{}
	for _, step := range []struct {
		attributes string
		deletes    bool
		want       string
	}{
		{`{"id":"a","zone":2}`, true, ".answer-1"},
		{`{"id":"b","zone":3}`, true, ".answer-2"},
		{`{"id":"a","zone":3}`, true, ""},
		{`{"zone":1}`, true, ".answer-3"},
		{`{"zone":1}`, false, ".answer-5"},
		{`{"zone":1}`, true, ".answer-4"},
		{`{"zone":1}`, true, ""},
		{`{"id":"c"}`, false, ""},
		{`{"id":"d"}`, true, ""},
	} {
		ticket, err := h.Alter(ask(step.attributes, step.deletes).Prior, step.deletes)
		require.NoError(t, err)
		assert.Equal(t, step.want, ticket.File, step)
		assert.Equal(t, step.want == ".answer-5", ticket.NoDrain, step)
	}
}

func TestWhichObjectsAreOnlyInTheState(t *testing.T) {
	for provider, want := range map[string]bool{
		tfconfig.BuiltinProvider: true, "registry.terraform.io/hashicorp/random": true, "registry.opentofu.org/hashicorp/time": true,
		"registry.terraform.io/hashicorp/local": false, "example.com/hashicorp/tls": false, "registry.terraform.io/other/null": false, "": false,
	} {
		assert.Equal(t, want, Create{Resource: tfconfig.Resource{Provider: provider}}.StateOnly(), provider)
		assert.False(t, Create{Resource: tfconfig.Resource{Provider: provider, Provisioned: true}}.StateOnly(), provider)
	}
}
