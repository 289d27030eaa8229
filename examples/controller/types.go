package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

const (
	group = "tfsafe.example.com"

	finalizer  = group + "/destroy"
	shardLabel = group + "/shard"
	// These annotations take what the status shows under the same name.
	approveAnnotation = group + "/approve"
	acceptAnnotation  = group + "/accept"
	unlockAnnotation  = group + "/unlock"
)

// TerraformDeployment is a module that the controller keeps deployed.
// config/crd.yaml describes its fields.
type TerraformDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is what to deploy.
type Spec struct {
	Source     string                          `json:"source,omitempty"`
	Version    string                          `json:"version,omitempty"`
	Inline     string                          `json:"inline,omitempty"`
	Vars       map[string]runtime.RawExtension `json:"vars,omitempty"`
	VarsSecret string                          `json:"varsSecret,omitempty"`
}

// Status is what the last reconcile found.
type Status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Receipt    string             `json:"receipt,omitempty"`
	Outputs    map[string]string  `json:"outputs,omitempty"`
	Approve    string             `json:"approve,omitempty"`
	Accept     string             `json:"accept,omitempty"`
	Unlock     string             `json:"unlock,omitempty"`
}

// TerraformDeploymentList is a list of them.
type TerraformDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []TerraformDeployment `json:"items"`
}

func (d *TerraformDeployment) deepCopy() *TerraformDeployment {
	c := *d
	d.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Vars = maps.Clone(d.Spec.Vars)
	for name, value := range c.Spec.Vars {
		c.Spec.Vars[name] = *value.DeepCopy()
	}
	c.Status.Conditions, c.Status.Outputs = slices.Clone(d.Status.Conditions), maps.Clone(d.Status.Outputs)
	return &c
}

// DeepCopyObject implements [runtime.Object].
func (d *TerraformDeployment) DeepCopyObject() runtime.Object { return d.deepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *TerraformDeploymentList) DeepCopyObject() runtime.Object {
	c := &TerraformDeploymentList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		c.Items = append(c.Items, *item.deepCopy())
	}
	return c
}

func newScheme() (*runtime.Scheme, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: group, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &TerraformDeployment{}, &TerraformDeploymentList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme, clientgoscheme.AddToScheme(scheme)
}
