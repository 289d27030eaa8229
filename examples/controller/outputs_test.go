package main

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

// refuseOutputs has the cluster find every Secret of outputs too large.
func (f fixture) refuseOutputs() {
	f.client = interceptor.NewClient(f.client.(client.WithWatch), interceptor.Funcs{
		Create: func(ctx context.Context, next client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if strings.HasSuffix(object.GetName(), outputsSuffix) {
				return apierrors.NewRequestEntityTooLargeError("the Secret")
			}
			return next.Create(ctx, object, options...)
		},
	})
}

func TestOutputsThatCannotBeStoredStopTheApply(t *testing.T) {
	planning := func(name, value string) *tfsafetest.Fake {
		return &tfsafetest.Fake{Plan: func(_ tfsafe.Deployment, plan tfsafe.Plan) tfsafe.Plan {
			plan.Outputs = []tfsafe.Change{{Address: name, Action: exec.Create, Attributes: []exec.Attribute{{After: strconv.Quote(value)}}}}
			return plan
		}}
	}
	for want, f := range map[string]fixture{
		"größe":             newFixture(t, planning("größe", "1")),
		"a Secret holds":    newFixture(t, planning("large", strings.Repeat("x", corev1.MaxSecretSize+1))),
		"at most 245":       newFixture(t, &tfsafetest.Fake{}).add(t, strings.Repeat("n", 246), "uid", "", Status{}),
		"not this object's": newFixture(t, &tfsafetest.Fake{}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "db-outputs"}}),
	} {
		reason, retried := f.step(t, nil)
		assert.Equal(t, "OutputsNotStored", reason, want)
		assert.False(t, retried, want)
		assert.Contains(t, f.object.Status.Conditions[0].Message, want)
		assert.Empty(t, f.object.Status.Approve, want)
		state, err := f.terraform.Show(t.Context(), tfsafe.Deployment{ID: f.object.Status.DeploymentID})
		require.NoError(t, err)
		assert.False(t, state.Exists, want)
	}
	newFixture(t, planning("escaped", strings.Repeat("\n", corev1.MaxSecretSize-1))).requireReason(t, "Deployed")
}

func TestOutputsThatAreRefusedAfterTheApplyAreNotTriedInALoop(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{})
	f.refuseOutputs()
	reason, retried := f.step(t, nil)
	assert.Equal(t, "OutputsNotStored", reason)
	assert.False(t, retried)
	assert.NotEmpty(t, f.object.Status.Receipt)
}

func TestALargeOutputIsOnlyInTheSecret(t *testing.T) {
	f := newFixture(t, &tfsafetest.Fake{Outputs: func(tfsafe.Deployment) map[string]any {
		return map[string]any{"large": strings.Repeat("<", 900_000), "small": "1"}
	}})
	f.requireReason(t, "Deployed")
	assert.Equal(t, map[string]string{"small": "1"}, f.object.Status.Outputs)
}
