package main

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// An object has two companions in its namespace: a Secret of outputs, and a ConfigMap with a log.

const maxLog = 256 << 10

func logMap(object *TerraformDeployment) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name + "-log"}}
}

// writeLog does not fail a reconcile.
func (r *reconciler) writeLog(ctx context.Context, object *TerraformDeployment, log *tail) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	configMap := logMap(object)
	err := r.writeCompanion(ctx, object, configMap, func() error {
		configMap.Data = map[string]string{"log": strings.ToValidUTF8(string(*log), "")}
		return nil
	})
	if err != nil {
		r.recorder.Eventf(object, nil, corev1.EventTypeWarning, "LogNotStored", "Reconcile", "%s", cut(err.Error(), maxNote))
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxLog):]
	return len(p), nil
}

func (r *reconciler) writeCompanion(ctx context.Context, object *TerraformDeployment, companion client.Object, fill func() error) error {
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, companion, func() error {
		if companion.GetResourceVersion() != "" && !belongsTo(companion, object) {
			return anothers(companion)
		}
		labels := map[string]string{objectLabel: nameOf(object)}
		maps.Copy(labels, companion.GetLabels())
		companion.SetLabels(labels)
		return errors.Join(fill(), controllerutil.SetControllerReference(object, companion, r.client.Scheme()))
	})
	return err
}

func anothers(companion client.Object) error {
	return notStored("%s is not this object's: rename or delete one of them", companion.GetName())
}

// belongsTo goes by names, since a restore changes the UID and may drop the owner.
func belongsTo(companion client.Object, object *TerraformDeployment) bool {
	owner := metav1.GetControllerOf(companion)
	return companion.GetLabels()[objectLabel] == nameOf(object) || owner != nil && owner.Kind == "TerraformDeployment" && owner.Name == object.Name
}

func (r *reconciler) deleteCompanions(ctx context.Context, object *TerraformDeployment) error {
	for _, companion := range []client.Object{outputsSecret(object), logMap(object)} {
		err := r.client.Get(ctx, client.ObjectKeyFromObject(companion), companion)
		if err == nil && belongsTo(companion, object) {
			err = r.client.Delete(ctx, companion)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
