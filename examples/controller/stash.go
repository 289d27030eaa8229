package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe/backend"
)

const stashLabel, itemKey = group + "/stash", "item.gz"

// secretStash is a [tfsafe.Stash] with a Secret for each item. An item must compress to 1 MiB.
type secretStash struct {
	client    client.Client
	namespace string
}

func (s secretStash) secret(id, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: "stash-" + backend.Name(id) + "." + name, Labels: map[string]string{stashLabel: backend.Name(id)},
	}}
}

func (s secretStash) Put(ctx context.Context, id, name string, data []byte) error {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // into memory
	_ = writer.Close()
	secret := s.secret(id, name)
	secret.Data = map[string][]byte{itemKey: packed.Bytes()}
	if err := s.client.Update(ctx, secret); !apierrors.IsNotFound(err) {
		return err
	}
	return s.client.Create(ctx, secret)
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

func (s secretStash) List(ctx context.Context, id string) (names []string, err error) {
	var list corev1.SecretList
	err = s.client.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{stashLabel: backend.Name(id)})
	for _, secret := range list.Items {
		_, name, _ := strings.Cut(secret.Name, ".")
		names = append(names, name)
	}
	return names, err
}

func (s secretStash) Delete(ctx context.Context, id, name string) error {
	return client.IgnoreNotFound(s.client.Delete(ctx, s.secret(id, name)))
}
