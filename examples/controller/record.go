package main

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tfsafe/tfsafe/backend"
)

const (
	recordKey = "record.json"
	// recordLabel lets a record be found by the object's name, when the ID is not known.
	recordLabel = group + "/record-of-object"
	// namespaceAnnotation, on a record, gives the deployment to another namespace.
	namespaceAnnotation = group + "/namespace"
)

var errAmbiguous = invalid("several deployments were left by objects of this name: set spec.deploymentID")

// record is kept in a Secret beside a deployment's state, from its first apply until it is purged.
type record struct {
	ID string `json:"id"`
	// Object and UID are those of the owner, which is the last object to have applied or adopted it.
	Object client.ObjectKey `json:"object"`
	UID    types.UID        `json:"uid,omitempty"`
	// Applied is nil if the inputs of the last apply are not known.
	Applied *inputs `json:"applied"`

	// stored is false if there is no such Secret. Only the ID is set then.
	stored  bool
	created time.Time
	// namespace is the one whose objects may adopt the deployment.
	namespace string
	// toAdopt is set by identify, for a deployment that exists and is not yet the object's.
	toAdopt bool
}

func (kept record) isOwnedBy(object *TerraformDeployment) bool {
	if !kept.stored {
		return kept.ID == object.defaultID()
	}
	return kept.Object == client.ObjectKeyFromObject(object) && (kept.UID == object.UID || kept.predatesUIDsAndFits(object))
}

// recordIn also reads the empty Secret that an administrator has made for a state without a record.
func recordIn(secret *corev1.Secret, id string) (kept record, err error) {
	kept = record{ID: id, stored: true, created: secret.CreationTimestamp.Time}
	if data, written := secret.Data[recordKey]; written {
		err = json.Unmarshal(data, &kept)
	}
	kept.namespace = cmp.Or(secret.Annotations[namespaceAnnotation], kept.Object.Namespace)
	return kept, err
}

func (r *reconciler) recordSecret(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "record-" + backend.Name(id)}}
}

func (r *reconciler) readRecord(ctx context.Context, id string) (record, error) {
	secret := r.recordSecret(id)
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return record{ID: id}, client.IgnoreNotFound(err)
	}
	return recordIn(secret, id)
}

// findRecord goes by the ID, or without one by the object's name.
func (r *reconciler) findRecord(ctx context.Context, object *TerraformDeployment, id string) (record, error) {
	if id != "" {
		return r.readRecord(ctx, id)
	}
	var found corev1.SecretList
	err := r.client.List(ctx, &found, client.InNamespace(r.namespace), client.MatchingLabels{recordLabel: nameOf(object)})
	if err != nil || len(found.Items) == 0 {
		return record{}, err
	}
	if len(found.Items) > 1 {
		return record{}, errAmbiguous
	}
	return recordIn(&found.Items[0], "")
}

// saveRecord makes the object the deployment's owner.
func (r *reconciler) saveRecord(ctx context.Context, object *TerraformDeployment, id string, applied *inputs) error {
	data, err := json.Marshal(record{ID: id, Object: client.ObjectKeyFromObject(object), UID: object.UID, Applied: applied})
	if err != nil {
		return err
	}
	return persist(ctx, func(ctx context.Context) error {
		secret := r.recordSecret(id)
		_, err := controllerutil.CreateOrUpdate(ctx, r.client, secret, func() error {
			before, err := recordIn(secret, id)
			secret.Labels = map[string]string{recordLabel: nameOf(object)}
			secret.Data = map[string][]byte{recordKey: data}
			if err != nil || secret.ResourceVersion == "" {
				return err
			}
			return r.requireUnclaimed(ctx, object, before)
		})
		return err
	})
}

// nameOf is fit for a label's value.
func nameOf(object *TerraformDeployment) string {
	return backend.Name(object.Namespace + "/" + object.Name)
}
