package tfsafetest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestTheFakeHasUpgradesAndRepairs(t *testing.T) {
	const old, fork = "registry.terraform.io/hashicorp/null", "example.com/fork/null"
	fake := &tfsafetest.Fake{
		Resources: []tfsafe.Resource{{Address: "null_resource.a", Provider: old, Tainted: true}},
		Versions: func(d tfsafe.Deployment, applied map[string]string) map[string]string {
			if len(d.UpgradeProviders) > 0 {
				return map[string]string{old: "2.0.0"}
			}
			return map[string]string{old: max(applied[old], "1.0.0")}
		},
	}
	ctx := t.Context()
	d := tfsafe.Deployment{ID: "test", Source: "any"}
	_, err := fake.Validate(ctx, d)
	require.NoError(t, err)
	_, err = fake.Deploy(ctx, d)
	require.NoError(t, err)

	plain, err := fake.Observe(ctx, d)
	require.NoError(t, err)
	d.UpgradeProviders = []string{old}
	d.Approve = tfsafe.AcceptDigest(plain.Plan.Digest)
	refused, err := fake.Deploy(ctx, d)
	assert.ErrorContains(t, err, "in the providers' versions. ")
	assert.Equal(t, []tfsafe.VersionChange{{Name: old, Before: "1.0.0", After: "2.0.0"}}, refused.Plan.VersionChanges)
	d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
	_, err = fake.Deploy(ctx, d)
	require.NoError(t, err)

	_, err = fake.Untaint(ctx, d, "null_resource.a")
	et.RequireReason(t, tfsafe.ErrRefused, err)
	d.Approve = nil
	_, err = fake.Untaint(ctx, d, "null_resource.a")
	require.NoError(t, err)
	_, err = fake.Untaint(ctx, d, "null_resource.a")
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	_, err = fake.ReplaceProvider(ctx, d, "hashicorp/null", fork)
	require.NoError(t, err)

	fake.Fail(d.ID, tfsafe.ErrStateOwned)
	shown, err := fake.Show(ctx, d)
	require.NoError(t, err)
	assert.Equal(t, "another", shown.Owner)
	assert.Equal(t, []tfsafe.Resource{{Address: "null_resource.a", Provider: fork}}, shown.Resources)
	assert.Equal(t, map[string]string{fork: "2.0.0"}, shown.Versions)
}
