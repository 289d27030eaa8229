package tfsafetest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

const twoResources = `
resource "terraform_data" "a" {}
resource "terraform_data" "b" {}`

func TestContractOnDayTwo(t *testing.T) {
	for kind, create := range map[string]func(*testing.T) operator{
		"engine": func(t *testing.T) operator { return et.New(t, testenv.Terraform(t)) },
		"fake": func(*testing.T) operator {
			return &tfsafetest.Fake{Resources: []tfsafe.Resource{{Address: "terraform_data.a"}, {Address: "terraform_data.b"}}}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := &subject{operator: create(t), d: et.Inline(twoResources)}
			s.d.Backend = tfsafetest.NewStateServer(t).Backend("test")
			dayTwo(t, s)
		})
	}
}

func dayTwo(t *testing.T, s *subject) {
	var log strings.Builder
	s.d.Targets, s.d.Log, s.d.PlanJSON = []string{"terraform_data.a"}, &log, true
	plan := s.must(t, s.Deploy).Plan
	assert.Contains(t, plan.Text(), "+ terraform_data.a (create)")
	assert.True(t, strings.HasSuffix(plan.Text(), "\nPlan: 1 to create.\n"))
	assert.Contains(t, string(plan.JSON), `"actions":["create"]`)
	assert.Contains(t, log.String(), "terraform_data.a: ")
	s.d.Targets = []string{"terraform_data.absent"}
	_, err := s.Observe(t.Context(), s.d)
	et.RequireReason(t, tfsafe.ErrInvalid, err)

	s.d.Targets, s.d.Imports = nil, map[string]string{"terraform_data.b": "found"}
	assert.Equal(t, []string{"import terraform_data.b"}, et.Actions(s.must(t, s.Deploy).Plan.Changes))
	s.d.Replace, s.d.Approve = []string{"terraform_data.a"}, tfsafe.RefuseDestructive
	refused, err := s.Deploy(t.Context(), s.d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	assert.Equal(t, []string{"replace terraform_data.a"}, et.Actions(refused.Plan.Changes))
	s.d.Replace = nil
	assert.False(t, s.must(t, s.Deploy).Plan.HasChanges())

	checkpoints := 0
	s.d.Imports, s.d.Checkpoint = nil, func(context.Context, string) error {
		checkpoints++
		return nil
	}
	s.must(t, func(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		return s.RemoveFromState(ctx, d, "terraform_data.a")
	})
	s.must(t, func(ctx context.Context, d tfsafe.Deployment) (tfsafe.Result, error) {
		return s.MoveInState(ctx, d, "terraform_data.b", "terraform_data.c")
	})
	assert.Equal(t, 2, checkpoints)

	assert.Equal(t, []string{"test"}, s.List())
	require.NoError(t, s.Forget(t.Context(), s.d))
	assert.Empty(t, s.List())
	shown := s.must(t, s.Show).Resources
	require.Len(t, shown, 1)
	assert.Equal(t, "terraform_data.c", shown[0].Address)
	assert.Equal(t, []string{"create terraform_data.a", "create terraform_data.b", "delete terraform_data.c"}, et.Actions(s.must(t, s.Observe).Plan.Changes))
	s.d.RefreshOnly = true
	assert.False(t, s.must(t, s.Deploy).Plan.HasChanges())
}

func TestTheFakePlaysAnyPlan(t *testing.T) {
	fake, d := &tfsafetest.Fake{}, deployment
	d.Files = et.MainTF("one")
	_, err := fake.Deploy(t.Context(), d)
	require.NoError(t, err)
	d.Files = et.MainTF("two")
	fake.Fail(d.ID, tfsafe.ErrRefused)
	refused, _ := fake.Deploy(t.Context(), d)
	assert.Equal(t, []string{"update fake.this"}, et.Actions(refused.Plan.Changes))

	fake.Fail(d.ID, nil)
	fake.Plan = func(_ tfsafe.Deployment, plan tfsafe.Plan) tfsafe.Plan {
		plan.Changes = []tfsafe.Change{{Address: "fake.this", Action: exec.Delete}, {Address: "db.main", Action: exec.Replace}}
		return plan
	}
	d.Approve = tfsafe.RefuseDestructive
	refused, err = fake.Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrRefused, err)
	d.Approve = tfsafe.AcceptDigest(refused.Plan.Digest)
	result, err := fake.Deploy(t.Context(), d)
	require.NoError(t, err)
	assert.Equal(t, []tfsafe.Resource{{Address: "db.main"}}, result.Resources)
}

func TestAnImportEndsTheFakesUnknownOutcome(t *testing.T) {
	fake, d := &tfsafetest.Fake{}, deployment
	fake.Fail(d.ID, tfsafe.ErrOutcomeUnknown)
	observed, err := fake.Observe(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrOutcomeUnknown, err)
	assert.True(t, observed.Plan.HasChanges())
	d.Imports = map[string]string{"fake.this": "found"}
	_, err = fake.Deploy(t.Context(), d)
	require.NoError(t, err)
	_, err = fake.Observe(t.Context(), deployment)
	assert.NoError(t, err)
}
