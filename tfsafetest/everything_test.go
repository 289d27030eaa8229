package tfsafetest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func TestTheFakeDeletesEverythingOnlyWithAnApprover(t *testing.T) {
	fake := &tfsafetest.Fake{}
	d := tfsafe.Deployment{ID: "a", Source: "./a"}
	_, err := fake.Deploy(t.Context(), d)
	require.NoError(t, err)
	fake.Resources = []tfsafe.Resource{{Address: "fake.other"}}
	refused, err := fake.Deploy(t.Context(), d)
	require.ErrorIs(t, err, tfsafe.ErrRefused)
	d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
	_, err = fake.Deploy(t.Context(), d)
	require.NoError(t, err)
}
