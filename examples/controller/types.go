package main

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/tfsafe/tfsafe"
)

const (
	group = "tfsafe.example.com"

	finalizer  = group + "/destroy"
	shardLabel = group + "/shard"
	// objectLabel is on what the controller keeps for an object. It outlasts a change of UID.
	objectLabel = group + "/object"
	// These annotations take what the status shows under the same name.
	approveAnnotation = group + "/approve"
	acceptAnnotation  = group + "/accept"
	unlockAnnotation  = group + "/unlock"
	// checkAnnotation asks for a plan now, whenever it gets a new value.
	checkAnnotation = group + "/check"
)

// TerraformDeployment is a module that the controller keeps deployed.
// config/crd.yaml describes its fields.
type TerraformDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is what to deploy, and how.
type Spec struct {
	Module `json:",inline"`

	DeploymentID   string            `json:"deploymentID,omitempty"`
	Suspend        bool              `json:"suspend,omitempty"`
	PlanOnly       bool              `json:"planOnly,omitempty"`
	DeletionPolicy DeletionPolicy    `json:"deletionPolicy,omitempty"`
	Timeout        metav1.Duration   `json:"timeout,omitzero"`
	Targets        []string          `json:"targets,omitempty"`
	Replace        []string          `json:"replace,omitempty"`
	Imports        map[string]string `json:"imports,omitempty"`
	Relocate       bool              `json:"relocate,omitempty"`
}

// Module is the part of a spec that it also takes to destroy what was applied.
type Module struct {
	Source      string                                `json:"source,omitempty"`
	Version     string                                `json:"version,omitempty"`
	Inline      string                                `json:"inline,omitempty"`
	Vars        map[string]json.RawMessage            `json:"vars,omitempty"`
	Providers   map[string]map[string]json.RawMessage `json:"providers,omitempty"`
	Env         map[string]string                     `json:"env,omitempty"`
	VarsSecret  string                                `json:"varsSecret,omitempty"`
	EnvSecret   string                                `json:"envSecret,omitempty"`
	FilesSecret string                                `json:"filesSecret,omitempty"`
	GitSecret   string                                `json:"gitSecret,omitempty"`
	ShownKeys   []string                              `json:"shownKeys,omitempty"`

	AllowUnusedVars bool `json:"allowUnusedVars,omitempty"`
}

// DeletionPolicy says what deleting the object does. The default destroys with what was last applied.
type DeletionPolicy string

// The other policies.
const (
	DestroyFromSpec DeletionPolicy = "DestroyFromSpec"
	Orphan          DeletionPolicy = "Orphan"
)

// Status is what the last reconcile found.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	DeploymentID       string             `json:"deploymentID,omitempty"`
	Receipt            string             `json:"receipt,omitempty"`
	Revision           string             `json:"revision,omitempty"`
	CheckedAt          metav1.Time        `json:"checkedAt,omitzero"`
	CheckKind          tfsafe.CheckKind   `json:"checkKind,omitempty"`
	SettledAt          metav1.Time        `json:"settledAt,omitzero"`
	Outputs            map[string]string  `json:"outputs,omitempty"`
	Plan               string             `json:"plan,omitempty"`
	Approve            string             `json:"approve,omitempty"`
	Accept             string             `json:"accept,omitempty"`
	Unlock             string             `json:"unlock,omitempty"`
	// Check and Replaced are the annotation and the spec's list that have been acted on.
	Check    string   `json:"check,omitempty"`
	Replaced []string `json:"replaced,omitempty"`
	// Machines are the last few processes that have worked on the state.
	Machines []Machine `json:"machines,omitempty"`
	// Requeue gets a new value when a pod that does not lead wants the leader to reconcile.
	Requeue string `json:"requeue,omitempty"`
}

// Machine is one of the controller's processes. Name is as in [tfsafe.Config].
type Machine struct {
	Host string `json:"host"`
	Name string `json:"name"`
}

// TerraformDeploymentList is a list of them.
type TerraformDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []TerraformDeployment `json:"items"`
}

// deepCopy goes by way of JSON, which spares the example a code generator.
func (d *TerraformDeployment) deepCopy() *TerraformDeployment {
	var c TerraformDeployment
	encoded, _ := json.Marshal(d) // it came from JSON
	_ = json.Unmarshal(encoded, &c)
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
