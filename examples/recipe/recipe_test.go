package recipe_test

import (
	"context"
	"errors"
	"fmt"
	"io"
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
		Resources: []tfsafe.Resource{{Address: "module.default.aws_elasticache_cluster.this", Provider: "registry.terraform.io/hashicorp/aws", Attributes: attributes}},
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
	assert.ErrorIs(t, engine.Delete(t.Context(), request), tfsafe.ErrStateLost)
}

func TestKubernetesObjectsGetIDs(t *testing.T) {
	type object = map[string]any
	resource := func(resourceType string, values object) tfsafe.Resource {
		attributes, err := outputs.Of(values)
		require.NoError(t, err)
		return tfsafe.Resource{Address: resourceType + ".this", Type: resourceType, Provider: "registry.terraform.io/hashicorp/kubernetes", Attributes: attributes}
	}
	named := object{"metadata": []object{{"name": "a", "namespace": "team"}}}
	const prefix = "/planes/kubernetes/local/namespaces/team/providers/"
	output, err := (&recipe.Engine{Terraform: &tfsafetest.Fake{
		Resources: []tfsafe.Resource{
			resource("kubernetes_deployment", named), resource("kubernetes_config_map_v1", named), resource("kubernetes_service", named),
			resource("kubernetes_namespace_v1", object{"metadata": []object{{"name": "team"}}}),
			resource("kubernetes_manifest", object{"manifest": object{"apiVersion": "dapr.io/v1", "kind": "Component", "metadata": object{"name": "b", "namespace": "team"}}}),
		},
		Outputs: func(tfsafe.Deployment) object {
			return object{"result": object{"resources": []string{prefix + "core/service/a"}}}
		},
	}}).Execute(t.Context(), request)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		prefix + "core/service/a", prefix + "apps/Deployment/a", prefix + "core/ConfigMap/a", prefix + "dapr.io/Component/b",
		"/planes/kubernetes/local/providers/core/Namespace/team",
	}, output.Resources)
}

func TestAMalformedResultIsRefused(t *testing.T) {
	for _, result := range []any{
		"text", []string{"a"}, map[string]any{"value": map[string]any{}}, map[string]any{"values": "text"}, map[string]any{"resources": []int{1}},
	} {
		fake := &tfsafetest.Fake{Outputs: func(tfsafe.Deployment) map[string]any { return map[string]any{"result": result} }}
		_, err := (&recipe.Engine{Terraform: fake}).Execute(t.Context(), request)
		assert.ErrorIs(t, err, tfsafe.ErrOutputMismatch, "%v", result)
	}
}

func TestParametersComeInLayers(t *testing.T) {
	size := tfsafe.Variable{Type: "number", Default: "1"}
	fake := &tfsafetest.Fake{Module: tfsafe.Module{Variables: map[string]tfsafe.Variable{"size": size, "context": {}}}}
	engine := recipe.Engine{Terraform: fake, LogLevel: "DEBUG"}
	parameters, err := engine.Parameters(t.Context(), request.Recipe)
	require.NoError(t, err)
	assert.Equal(t, map[string]tfsafe.Variable{"size": size}, parameters)

	own := request
	own.Parameters, own.Log = map[string]any{"size": 3, "context": "forged"}, io.Discard
	_, err = engine.Execute(t.Context(), own)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"size": 3, "context": request.Context}, fake.Calls()[2].Deployment.Vars)
	assert.Equal(t, "DEBUG", fake.Calls()[2].Deployment.LogLevel)
}

func TestNothingIsAppliedUnlessTheReceiptIsSaved(t *testing.T) {
	fake, full := &tfsafetest.Fake{}, errors.New("the database is full")
	unsaved := request
	unsaved.SaveReceipt = func(context.Context, string) error { return full }
	_, err := (&recipe.Engine{Terraform: fake}).Execute(t.Context(), unsaved)
	require.ErrorIs(t, err, full)
	state, err := fake.Show(t.Context(), tfsafe.Deployment{ID: request.ResourceID})
	require.NoError(t, err)
	assert.False(t, state.Exists)
}

func TestAValueThatHoldsASecretIsFlagged(t *testing.T) {
	fake := &tfsafetest.Fake{Outputs: func(tfsafe.Deployment) map[string]any {
		return map[string]any{"result": map[string]any{
			"values":  map[string]any{"url": "postgres://app:hunter2@db", "nested": []any{"<key>"}, "kind": "token"},
			"secrets": map[string]any{"password": "hunter2", "more": map[string]any{"token": "<key>"}},
		}}
	}}
	output, err := (&recipe.Engine{Terraform: fake}).Execute(t.Context(), request)
	require.NoError(t, err)
	public, _ := output.Values.Split()
	assert.Equal(t, []string{"kind"}, public.Names())
}
