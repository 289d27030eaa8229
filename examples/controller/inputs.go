package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
)

// inputs are a module, and the content of the Secrets that it names.
type inputs struct {
	Module  `json:",inline"`
	Secrets map[string]map[string][]byte `json:"secrets,omitempty"`
}

func (m Module) loginSecrets() []string {
	return slices.DeleteFunc([]string{m.EnvSecret, m.FilesSecret, m.GitSecret}, func(name string) bool { return name == "" || name == m.VarsSecret })
}

func (m Module) secretNames() []string {
	if m.VarsSecret == "" {
		return m.loginSecrets()
	}
	return append(m.loginSecrets(), m.VarsSecret)
}

func (r *reconciler) readInputs(ctx context.Context, namespace string, module Module) (_ inputs, err error) {
	in := inputs{module, map[string]map[string][]byte{}}
	for _, name := range module.secretNames() {
		if in.Secrets[name], err = r.readSecret(ctx, namespace, name); err != nil {
			return inputs{}, err
		}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(in.env())), slices.Collect(maps.Keys(in.Secrets[in.FilesSecret]))) {
		// The backend's own setting outranks that one variable, and not the others.
		if strings.HasPrefix(name, "KUBE_") && name != "KUBE_CONFIG_PATH" {
			return inputs{}, invalid(name + " would also steer the backend of the state: use spec.providers")
		}
	}
	return in, nil
}

func (r *reconciler) readSecret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); err != nil {
		return nil, fmt.Errorf("reading a Secret that the spec names: %w", err)
	}
	return secret.Data, nil
}

func (in inputs) env() map[string]string {
	env := texts(in.Secrets[in.EnvSecret])
	maps.Copy(env, in.Env)
	return env
}

// hidden returns the Secrets' values, but for those that the spec lists as fit to show.
func (in inputs) hidden() (values []string) {
	for _, name := range []string{in.VarsSecret, in.EnvSecret} {
		for _, key := range slices.Sorted(maps.Keys(in.Secrets[name])) {
			if !slices.Contains(in.ShownKeys, key) {
				values = append(values, string(in.Secrets[name][key]))
			}
		}
	}
	return values
}

// deployment has what every call needs.
func (r *reconciler) deployment(object *TerraformDeployment, id string, in inputs) tfsafe.Deployment {
	d := tfsafe.Deployment{
		ID: id, Source: in.Source, Version: in.Version, Vars: map[string]any{}, Providers: map[string]map[string]any{},
		Env: in.env(), CredentialFiles: in.Secrets[in.FilesSecret], Credentials: texts(in.Secrets[in.GitSecret]),
		Secrets: in.hidden(), AllowUnusedVars: in.AllowUnusedVars, Backend: r.backend, Stash: r.stash(),
		Receipt: object.Status.Receipt, Accept: object.acceptedTokens(),
		Checkpoint: func(ctx context.Context, receipt string) error { return r.checkpoint(ctx, object, id, receipt) },
	}
	if in.Inline != "" {
		d.Files = fstest.MapFS{"inline.tf": {Data: []byte(in.Inline)}}
	}
	for name, value := range in.Vars {
		d.Vars[name] = value
	}
	for name, value := range in.Secrets[in.VarsSecret] {
		d.Vars[name] = tfsafe.VarText(value)
	}
	for provider, settings := range in.Providers {
		d.Providers[provider] = map[string]any{}
		for name, value := range settings {
			d.Providers[provider][name] = value
		}
	}
	return d
}

func (d *TerraformDeployment) acceptedTokens() []string {
	return strings.Split(d.Annotations[acceptAnnotation], ",")
}

func texts(data map[string][]byte) map[string]string {
	converted := map[string]string{}
	for key, value := range data {
		converted[key] = string(value)
	}
	return converted
}
