package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestALocalStatePastItsLimitNeverReachesInit(t *testing.T) {
	t.Parallel()
	testenv.Unix(t) // where a file that is extended takes no disk
	state := filepath.Join(testenv.Dir(t, map[string]string{"state": ""}), "state")
	require.NoError(t, os.Truncate(state, 1<<30+1))
	e := et.New(t, testenv.Terraform(t))
	d := et.Inline(oneResource)
	d.Backend = backend.Local(state)
	_, err := e.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "larger than the limit of 1024 MiB")
	for _, event := range e.Events() {
		assert.NotEqual(t, tfsafe.PhaseInit, event.Phase)
	}
}

func TestAModulePastALimitIsNotCopied(t *testing.T) {
	t.Parallel()
	source := testenv.Dir(t, map[string]string{
		"main.tf":       `module "child" { source = "./child" }`,
		"child/main.tf": "locals { a = [" + strings.Repeat("1,", 1_600_000) + "] }",
	})
	e := et.New(t, testenv.Terraform(t))
	_, err := e.Deploy(t.Context(), tfsafe.Deployment{ID: t.Name(), Source: source})
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "more than 3000000 tokens")
	assert.NoDirExists(t, filepath.Join(e.Config.Dir, "runs", backend.Name(t.Name()), "work", "_"))
}
