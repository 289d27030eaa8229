package main

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/outputs"
)

const outputsSuffix = "-outputs"

func outputsSecret(object *TerraformDeployment) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name + outputsSuffix}}
}

func notStored(format string, args ...any) error {
	return &problem{reason: "OutputsNotStored", terminal: true, message: fmt.Sprintf(format, args...)}
}

// prepareOutputs comes before the plan. It finds what would keep the Secret from being written. And it
// brings back one that was deleted, since the plan may take long, fail or be refused.
func (r *reconciler) prepareOutputs(ctx context.Context, object *TerraformDeployment, kept record) error {
	secret := outputsSecret(object)
	if longest := validation.DNS1123SubdomainMaxLength - len(outputsSuffix); len(object.Name) > longest {
		return notStored("the name leaves no room for that of the outputs' Secret: use one of at most %d characters", longest)
	}
	err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	switch {
	case err == nil && !belongsTo(secret, object):
		return anothers(secret)
	case err == nil && secret.Immutable != nil && *secret.Immutable:
		return notStored("the Secret %s is immutable: delete it", secret.Name)
	case !apierrors.IsNotFound(err):
		return err
	case kept.stored && !kept.toAdopt && !object.Status.CheckedAt.IsZero():
		// The call that follows meets any trouble too, and reports it.
		if state, err := r.terraform.Show(ctx, r.deployment(object, kept.ID, inputs{})); err == nil {
			_ = r.writeOutputs(ctx, object, state.Outputs)
		}
	}
	return nil
}

// requireOutputsFit goes by what the plan shows, which is no value that is sensitive, unchanged or not yet known.
func requireOutputsFit(ctx context.Context, plan *tfsafe.Plan) error {
	if len(plan.Outputs) == 0 {
		return nil
	}
	if err := plan.Describe(ctx); err != nil {
		return err
	}
	size := 0
	for _, output := range plan.Outputs {
		if output.Action != exec.Delete && len(validation.IsConfigMapKey(output.Address)) > 0 {
			return notStored("the output %q cannot be a Secret's key: name it with at most 253 ASCII letters, digits, hyphens and underscores", output.Address)
		}
		for _, value := range output.Attributes {
			text := value.After
			_ = json.Unmarshal([]byte(text), &text) // A string is stored without its quotes and escapes.
			size += len(text)
		}
	}
	if size > corev1.MaxSecretSize {
		return notStored("the outputs have %d bytes, and a Secret holds %d: have the module give less", size, corev1.MaxSecretSize)
	}
	return nil
}

// writeOutputs stores them all, the sensitive ones too.
func (r *reconciler) writeOutputs(ctx context.Context, object *TerraformDeployment, set outputs.Set) error {
	secret := outputsSecret(object)
	err := r.writeCompanion(ctx, object, secret, func() (err error) {
		secret.Data, err = set.Bytes()
		return err
	})
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsForbidden(err) {
		return notStored("the module is applied, but the cluster refuses its outputs: %v", err)
	}
	return err
}
