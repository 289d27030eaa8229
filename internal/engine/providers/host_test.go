package providers

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/journal"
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
	h := newHost(files, []Create{{Address: "t.a", Type: "t"}, {Address: "t.b", Type: "t"}, {Address: "t.c", Type: "t"}, {Address: "t.d", Type: "t"}, {Address: "u.a", Type: "u"}})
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

func TestWhichObjectsAreOnlyInTheState(t *testing.T) {
	for provider, want := range map[string]bool{
		tfconfig.BuiltinProvider: true, "registry.terraform.io/hashicorp/random": true, "registry.opentofu.org/hashicorp/time": true,
		"registry.terraform.io/hashicorp/local": false, "example.com/hashicorp/tls": false, "registry.terraform.io/other/null": false, "": false,
	} {
		assert.Equal(t, want, Create{Resource: tfconfig.Resource{Provider: provider}}.StateOnly(), provider)
		assert.False(t, Create{Resource: tfconfig.Resource{Provider: provider, Provisioned: true}}.StateOnly(), provider)
	}
}
