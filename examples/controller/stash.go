package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/backend"
)

const stashLabel, itemKey = group + "/stash", "item.gz"

// present is the value of each key in an index.
var present = []byte("1")

// secretStash is a [tfsafe.Stash] with a Secret for each item. An item must compress to 1 MiB.
//
// A listing costs the API server more with each Secret in the namespace, so one more Secret, the index, has
// the items' names as its keys. It never names an item that is not there, and is made anew if it is deleted.
type secretStash struct {
	client    client.Client
	namespace string
}

func (r *reconciler) stash() secretStash { return secretStash{r.client, r.namespace} }

func (s secretStash) index(id string) *corev1.Secret { return s.secret(id, "") }

func (s secretStash) secret(id, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: strings.TrimSuffix("stash-"+backend.Name(id)+"."+name, "."), Labels: map[string]string{stashLabel: backend.Name(id)},
	}}
}

func (s secretStash) Put(ctx context.Context, id, name string, data []byte) error {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // into memory
	_ = writer.Close()
	secret := s.secret(id, name)
	secret.Data = map[string][]byte{itemKey: packed.Bytes()}
	err := s.client.Update(ctx, secret)
	if apierrors.IsNotFound(err) {
		err = s.client.Create(ctx, secret)
	}
	if err != nil {
		return err
	}
	return s.editIndex(ctx, id, name, present)
}

func (s secretStash) Get(ctx context.Context, id, name string) ([]byte, error) {
	secret := s.secret(id, name)
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(secret.Data[itemKey]))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func (s secretStash) List(ctx context.Context, id string) ([]string, error) {
	index := s.index(id)
	err := s.client.Get(ctx, client.ObjectKeyFromObject(index), index)
	if apierrors.IsNotFound(err) {
		index, err = s.makeIndex(ctx, id)
	}
	return slices.Sorted(maps.Keys(index.Data)), err
}

func (s secretStash) Delete(ctx context.Context, id, name string) error {
	if err := s.editIndex(ctx, id, name, nil); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.client.Delete(ctx, s.secret(id, name)))
}

// editIndex sets a key, or with nil removes it. Patches of different keys do not conflict.
func (s secretStash) editIndex(ctx context.Context, id, name string, value []byte) error {
	data, _ := json.Marshal(map[string]map[string][]byte{"data": {name: value}}) // Bytes cannot fail.
	patch := client.RawPatch(types.MergePatchType, data)
	if err := s.client.Patch(ctx, s.index(id), patch); !apierrors.IsNotFound(err) {
		return err
	}
	if _, err := s.makeIndex(ctx, id); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.client.Patch(ctx, s.index(id), patch))
}

// makeIndex stores none for a stash that is empty, since nothing would delete that.
func (s secretStash) makeIndex(ctx context.Context, id string) (*corev1.Secret, error) {
	index := s.index(id)
	index.Data = map[string][]byte{}
	secrets, err := s.secrets(ctx, id)
	for _, secret := range secrets {
		if _, name, isItem := strings.Cut(secret.Name, "."); isItem {
			index.Data[name] = present
		}
	}
	if err != nil || len(index.Data) == 0 {
		return index, err
	}
	return index, client.IgnoreAlreadyExists(s.client.Create(ctx, index))
}

func (s secretStash) secrets(ctx context.Context, id string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := s.client.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{stashLabel: backend.Name(id)})
	return list.Items, err
}

// drop follows a purge. It deletes the index, and any item that a write which was cut off has left out of that.
func (s secretStash) drop(ctx context.Context, id string) error {
	secrets, err := s.secrets(ctx, id)
	for _, secret := range secrets {
		err = errors.Join(err, client.IgnoreNotFound(s.client.Delete(ctx, &secret)))
	}
	return err
}
