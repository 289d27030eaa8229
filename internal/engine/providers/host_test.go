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

func TestADeleteIsMatchedOnlyForCertain(t *testing.T) {
	prior := func(attributes string) gateway.Prior {
		return gateway.PriorOf("t", statefile.Instance{Attributes: json.RawMessage(attributes)})
	}
	h := newHost(journal.Files(t.TempDir()), nil, []gateway.Prior{
		prior(`{"id":"a","zone":1}`), prior(`{"id":"a","zone":2}`), prior(`{"id":"b","zone":1}`), prior(`{"zone":1}`), prior(`{"zone":1}`),
	})
	h.recorder = &recording.Recorder{}
	for attributes, want := range map[string]string{
		`{"id":"a","zone":2}`: ".answer-1", `{"id":"b","zone":3}`: ".answer-2", `{"id":"a","zone":3}`: "", `{"zone":1}`: "", `{"id":"c"}`: "",
	} {
		ticket, err := h.Alter(prior(attributes), true)
		require.NoError(t, err)
		assert.Equal(t, want, ticket.File, attributes)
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
