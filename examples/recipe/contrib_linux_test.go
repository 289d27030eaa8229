package recipe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/examples/recipe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
)

// contribCase is a recipe, with properties in which %s is the part that an update changes.
type contribCase struct {
	properties, before, after string
	parameters                map[string]any
	// collection is where the API has an object that shows that change. Without one, the recipe runs buildctl.
	collection, shows string
}

var contrib = map[string]contribCase{
	"Security/secrets": {
		properties: `{"data": {"%s": {"value": "some text"}}}`, before: "first", after: "second", collection: "/api/v1/%s/secrets", shows: `"second"`,
	},
	"Compute/containers": {
		properties: `{"containers": {"web": {"image": "%s", "ports": {"http": {"containerPort": 80}}}}}`, before: "web:1", after: "web:2",
		collection: "/apis/apps/v1/%s/deployments", shows: "web:2",
	},
	"Compute/persistentVolumes": {
		properties: `{"sizeInGib": 1, "environment": "/environments/%s"}`, before: "first", after: "second",
		collection: "/api/v1/%s/persistentvolumeclaims", shows: `"second"`,
	},
	"Compute/routes": {
		properties: `{"hostnames": ["%s"], "rules": [{"matches": [{"httpPath": "/"}],
			"destinationContainer": {"resourceId": "/containers/web", "containerName": "web", "containerPort": 80}}]}`,
		before: "a.example.com", after: "b.example.com", parameters: map[string]any{"gateway_name": "shared", "gateway_namespace": "default"},
		collection: "/apis/gateway.networking.k8s.io/v1/%s/httproutes", shows: "b.example.com",
	},
	"Compute/containerImages": {
		properties: `{"tag": "%s", "build": {"source": "git::https://example.com/web.git"}}`, before: "v1", after: "v2",
		parameters: map[string]any{"registry": "registry.example.com/team"}, shows: "registry.example.com/team/thing:v2",
	},
	"Data/redisCaches": {
		properties: `{"size": "%s"}`, before: "S", after: "M", collection: "/apis/apps/v1/%s/deployments", shows: `"generation":2`,
	},
	"Data/postgreSqlDatabases": {
		properties: `{"username": "admin", "password": "a-long-password", "size": "%s"}`, before: "S", after: "M",
		collection: "/apis/apps/v1/%s/deployments", shows: `"generation":2`,
	},
}

// The API server has no controllers and no nodes, so the test reports each rollout as done,
// defines a lenient HTTPRoute, and has a script in buildctl's place.
func TestTheKubernetesRecipesOfRadius(t *testing.T) {
	checkout := os.Getenv("TFSAFE_RADIUS_RECIPES")
	if checkout == "" {
		t.Skip("set TFSAFE_RADIUS_RECIPES to a copy of radius-project/resource-types-contrib")
	}
	cluster := testservers.StartKubernetes(t)
	cluster.Do(t, http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{
		"metadata": {"name": "httproutes.gateway.networking.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
		"spec": {"group": "gateway.networking.k8s.io", "scope": "Namespaced", "names": {"kind": "HTTPRoute", "plural": "httproutes"},
			"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object",
				"properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}}}]}}`)
	tools, states := testenv.Dir(t, map[string]string{"buildctl": "#!/bin/sh\necho \"$@\" >\"$0.args\"\n"}), cluster.Namespace(t)
	engine := recipe.Engine{
		Terraform: et.New(t, testenv.Terraform(t), func(c *tfsafe.Config) {
			c.Install.ProviderMirrors = append(c.Install.ProviderMirrors, testenv.KubernetesMirror(t))
		}),
		Backend:   backend.Kubernetes(states).With("config_path", cluster.Kubeconfig),
		Providers: map[string]map[string]any{"kubernetes": {"config_path": cluster.Kubeconfig}},
		Env:       map[string]string{"PATH": tools + ":" + os.Getenv("PATH")},
	}
	sources, err := filepath.Glob(filepath.Join(checkout, "*/*/recipes/kubernetes/terraform"))
	require.NoError(t, err)
	require.Len(t, sources, len(contrib))
	for name, c := range contrib {
		t.Run(name, func(t *testing.T) {
			namespace := cluster.Namespace(t)
			defer actAsControllers(cluster, namespace)()
			request := recipe.Request{
				ResourceID: "/planes/radius/local/resourcegroups/team/providers/Radius." + name + "/thing",
				Recipe:     recipe.Recipe{Name: "default", Source: filepath.Join(checkout, name, "recipes/kubernetes/terraform"), Parameters: c.parameters},
			}
			request.SaveReceipt = func(_ context.Context, receipt string) error {
				request.Receipt = receipt
				return nil
			}
			seen := func() string {
				if c.collection == "" {
					args, _ := os.ReadFile(filepath.Join(tools, "buildctl.args"))
					return string(args)
				}
				return string(cluster.Do(t, http.MethodGet, fmt.Sprintf(c.collection, "namespaces/"+namespace), ""))
			}
			for _, value := range []string{c.before, c.after} {
				request.Context = map[string]any{
					"resource":    map[string]any{"name": "thing", "id": request.ResourceID, "type": "Radius." + name, "properties": json.RawMessage(fmt.Sprintf(c.properties, value))},
					"application": map[string]any{"name": "shop"}, "environment": map[string]any{"name": "test"},
					"runtime": map[string]any{"kubernetes": map[string]any{"namespace": namespace}},
				}
				output, err := engine.Execute(t.Context(), request)
				require.NoError(t, err)
				assert.Equal(t, value == c.after, strings.Contains(seen(), c.shows), seen())
				assert.Equal(t, c.collection != "", len(output.Resources) > 0)
				t.Log(output.Resources, output.Values.Names(), output.Secrets.Names())
			}
			require.NoError(t, engine.Delete(t.Context(), request))
			if c.collection != "" {
				assert.Contains(t, seen(), `"items":[]`)
			}
			assert.Empty(t, append(cluster.Secrets(t, states), cluster.Leases(t, states)...))
		})
	}
}

// actAsControllers finishes rollouts, and lets claims be deleted.
func actAsControllers(cluster *testservers.Kubernetes, namespace string) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(200 * time.Millisecond):
			}
			// Each fails for as long as there is no such object, and the first until it has that generation.
			for generation := 1; generation <= 2; generation++ {
				_ = cluster.TryPatch("/apis/apps/v1/namespaces/"+namespace+"/deployments/thing/status", fmt.Sprintf(`[
					{"op": "test", "path": "/metadata/generation", "value": %d},
					{"op": "add", "path": "/status", "value": {"observedGeneration": %[1]d, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}
				]`, generation))
			}
			_ = cluster.TryPatch("/api/v1/namespaces/"+namespace+"/persistentvolumeclaims/thing", `[{"op": "remove", "path": "/metadata/finalizers"}]`)
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
