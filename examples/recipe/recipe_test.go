package recipe_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/examples/recipe"
	"github.com/tfsafe/tfsafe/outputs"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// These tests need no Terraform.

var request = recipe.Request{
	ResourceID: "/planes/local/caches/redis",
	Recipe:     recipe.Recipe{Name: "default", Source: "git::https://example.com/redis.git?ref=v1", Parameters: map[string]any{"size": 2}},
	Context:    map[string]any{"resource": map[string]any{"name": "redis"}},
}

func TestTheResultIsSplit(t *testing.T) {
	attributes, err := outputs.Of(map[string]any{"id": "cache", "arn": "arn:aws:elasticache:cache"})
	require.NoError(t, err)
	engine := recipe.Engine{Terraform: &tfsafetest.Fake{
		Resources: []tfsafe.Resource{{Address: "module.default.aws_elasticache_cluster.this", Attributes: attributes}},
		Outputs: func(tfsafe.Deployment) map[string]any {
			return map[string]any{"result": map[string]any{
				"values": map[string]any{"port": 6379}, "secrets": map[string]any{"password": "hunter2"}, "resources": []string{"/listed"},
			}}
		},
	}}
	output, err := engine.Execute(t.Context(), request)
	require.NoError(t, err)
	values, err := output.Values.Strings()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"port": "6379"}, values)
	password, err := outputs.Get[string](output.Secrets, "password")
	require.NoError(t, err)
	assert.Equal(t, "hunter2", password)
	assert.NotContains(t, fmt.Sprintf("%+v", output), "hunter2")
	assert.Equal(t, []string{"/listed", "arn:aws:elasticache:cache"}, output.Resources)
}

func TestContextIsPassedOnlyIfDeclared(t *testing.T) {
	for variable, want := range map[string]map[string]any{"context": {"size": 2, "context": request.Context}, "other": {"size": 2}} {
		fake := &tfsafetest.Fake{Module: tfsafe.Module{Variables: map[string]tfsafe.Variable{variable: {}}}}
		_, err := (&recipe.Engine{Terraform: fake}).Execute(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, want, fake.Calls()[1].Deployment.Vars)
	}
}

func TestALostStateIsNotDeletedInSilence(t *testing.T) {
	fake := &tfsafetest.Fake{}
	engine := recipe.Engine{Terraform: fake}
	_, err := engine.Execute(t.Context(), request)
	require.NoError(t, err)
	fake.LoseState(request.ResourceID)
	_, err = engine.Delete(t.Context(), request)
	assert.ErrorIs(t, err, tfsafe.ErrStateLost)
}
