package e2e_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testgit"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestAnOperatorSettlesPinsAndDeletes(t *testing.T) {
	t.Parallel()
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		ctx := t.Context()
		repo := t.TempDir()
		server := tfsafetest.NewStateServer(t)
		testgit.Commit(t, repo, map[string]string{"main.tf": `
			variable "required" {}
			resource "terraform_data" "a" { input = var.required }`})
		d := tfsafe.Deployment{ID: "test", Source: "git::file://" + repo + "?depth=1", Vars: map[string]any{"required": 1}, Backend: server.Backend("test")}

		var first tfsafe.Operator = et.New(t, binary)
		server.RefuseWrites()
		refused, err := first.Deploy(ctx, d)
		et.RequireReason(t, tfsafe.ErrStateNotSaved, err)
		server.Recover()
		require.Equal(t, []string{"test"}, first.Unsettled())
		shown, err := first.Show(ctx, tfsafe.Deployment{ID: "test", Backend: d.Backend})
		require.NoError(t, err)
		assert.Contains(t, string(server.State("test")), "terraform_data")
		assert.Empty(t, first.Unsettled())

		testgit.Commit(t, repo, map[string]string{"main.tf": "broken {"})
		d.Receipt = shown.Receipt
		d, pinned := d.Pinned(refused.Revision)
		require.True(t, pinned)

		// Each try is on a new machine, with the receipt that was last stored.
		full := errors.New("no room for the receipt")
		result, err := et.New(t, binary).Delete(ctx, d, func(context.Context, string) error { return full })
		require.ErrorIs(t, err, full)
		assert.Equal(t, []string{"delete terraform_data.a"}, et.Actions(result.Plan.Changes))
		assert.Contains(t, server.Names(), "test")

		store := func(_ context.Context, receipt string) error {
			d.Receipt = receipt
			return nil
		}
		_, err = et.New(t, binary).Delete(ctx, d, func(ctx context.Context, receipt string) error {
			server.DropConnections()
			return store(ctx, receipt)
		})
		et.RequireReason(t, tfsafe.ErrBackendUnreachable, err)
		server.Recover()

		for range 2 {
			last := et.New(t, binary)
			_, err = last.Delete(ctx, d, store)
			require.NoError(t, err)
			assert.Empty(t, server.Names())
			assert.Empty(t, last.List())
		}

		// Once the source is gone too, nothing may be left to say where the state was.
		last := et.New(t, binary)
		for _, source := range []string{repo + "/gone", "git::file://" + repo + "/gone"} {
			gone := tfsafe.Deployment{ID: d.ID, Source: source, Receipt: d.Receipt}
			_, err = last.Delete(ctx, gone, store)
			require.ErrorContains(t, err, "call Purge")
			require.NoError(t, last.Purge(ctx, gone))
		}
	})
}
