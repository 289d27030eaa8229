package kubestate

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/text"
)

const (
	// Both labels have a digest of the stash's name.
	headLabel = "tfsafe-beside"
	partLabel = "tfsafe-part-of"
	// A listing brings the heads' content along, so only a small item is in its head.
	maxInHead = 32 << 10
	maxInPart = 900 << 10
)

// Stash keeps items beside a state, in Secrets that Terraform does not take for its own. Each
// item has a head, which is written last, and a large one has parts. It is safe for concurrent use.
type Stash struct {
	// connect is called again when a login has expired, as one may in a long apply.
	connect func(context.Context) (*Client, error)
	// Name is that of the item without a name. Those of the others begin with it.
	Name string

	mu     sync.Mutex
	client *Client
}

// Stash returns the one beside a workspace's state.
func (c *Client) Stash(workspace string, connect func(context.Context) (*Client, error)) *Stash {
	return &Stash{connect: connect, client: c, Name: c.partName(workspace, 0) + location.BesideSuffix}
}

// Head is an item's own Secret.
type Head struct {
	Metadata metadata `json:"metadata"`
	Data     struct {
		// Content is compressed. Parts lists the names of the Secrets that have it instead.
		Content []byte `json:"content,omitempty"`
		Parts   []byte `json:"parts,omitempty"`
	} `json:"data"`
}

func (s *Stash) secretName(item string) string { return strings.TrimSuffix(s.Name+"-"+item, "-") }

// do makes a request about the Secrets, or with a path that is not empty, about one of them.
func (s *Stash) do(ctx context.Context, method, path string, body, reply any) error {
	s.mu.Lock()
	client := s.client
	s.mu.Unlock()
	err := client.do(ctx, method, client.secretsPath()+path, body, reply)
	if !errors.Is(err, errUnauthorized) {
		return err
	}
	if client, err = s.connect(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	s.client = client
	s.mu.Unlock()
	return client.do(ctx, method, client.secretsPath()+path, body, reply)
}

func (s *Stash) labeled(ctx context.Context, label, of string) ([]Head, error) {
	var list struct{ Items []Head }
	err := s.do(ctx, http.MethodGet, "?labelSelector="+url.QueryEscape(label+"="+text.Digest(of)), nil, &list)
	return list.Items, err
}

// Heads returns those of all items, by the items' names.
func (s *Stash) Heads(ctx context.Context) (map[string]Head, error) {
	listed, err := s.labeled(ctx, headLabel, s.Name)
	heads := map[string]Head{}
	for _, head := range listed {
		if rest, own := strings.CutPrefix(head.Metadata.Name, s.Name); own {
			heads[strings.TrimPrefix(rest, "-")] = head
		}
	}
	return heads, err
}

// Get fails with [fs.ErrNotExist] if there is no such item.
func (s *Stash) Get(ctx context.Context, item string) ([]byte, error) {
	head, err := s.secret(ctx, s.secretName(item))
	if err != nil {
		return nil, err
	}
	return s.Content(ctx, head)
}

func (s *Stash) secret(ctx context.Context, name string) (secret Head, err error) {
	err = s.do(ctx, http.MethodGet, "/"+url.PathEscape(name), nil, &secret)
	if errors.Is(err, errNotFound) {
		return secret, fs.ErrNotExist
	}
	return secret, err
}

// Content returns the item that a head stands for. It fails with [fs.ErrNotExist] if that is not whole.
func (s *Stash) Content(ctx context.Context, head Head) ([]byte, error) {
	compressed := head.Data.Content
	for name := range strings.FieldsSeq(string(head.Data.Parts)) {
		part, err := s.secret(ctx, name)
		if err != nil {
			return nil, err
		}
		compressed = append(compressed, part.Data.Content...)
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	content, err := bounded.ReadAll(reader, statefile.MaxSize)
	if err != nil {
		return nil, fs.ErrNotExist
	}
	return content, nil
}

// Put stores an item, whatever was there before.
func (s *Stash) Put(ctx context.Context, item string, content []byte) error {
	head, err := s.newHead(ctx, item, content)
	if err != nil {
		return err
	}
	err = s.do(ctx, http.MethodPut, "/"+url.PathEscape(head.Metadata.Name), head, nil)
	if errors.Is(err, errNotFound) {
		return s.do(ctx, http.MethodPost, "", head, nil)
	}
	return err
}

// Replace is like Put, but fails with StateLocked unless the item's head is still old. The zero value stands for none.
func (s *Stash) Replace(ctx context.Context, item string, old Head, content []byte) error {
	head, err := s.newHead(ctx, item, content)
	if err != nil {
		return err
	}
	head.Metadata.ResourceVersion = old.Metadata.ResourceVersion
	if old.Metadata.Name == "" {
		return s.do(ctx, http.MethodPost, "", head, nil)
	}
	if err := s.do(ctx, http.MethodPut, "/"+url.PathEscape(head.Metadata.Name), head, nil); err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(old.Data.Parts)) {
		_ = s.delete(ctx, name) // One that stays goes with the item.
	}
	return nil
}

// newHead stores any parts that the content needs, under new names.
func (s *Stash) newHead(ctx context.Context, item string, content []byte) (Head, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(content) // A buffer cannot fail.
	_ = writer.Close()
	head := Head{Metadata: metadata{Name: s.secretName(item), Labels: map[string]string{headLabel: text.Digest(s.Name)}}}
	if compressed.Len() <= maxInHead {
		head.Data.Content = compressed.Bytes()
		return head, nil
	}
	for chunk := range slices.Chunk(compressed.Bytes(), maxInPart) {
		name := head.Metadata.Name + "." + strings.ToLower(rand.Text()[:12])
		part := Head{Metadata: metadata{Name: name, Labels: map[string]string{partLabel: text.Digest(s.Name)}}}
		part.Data.Content = chunk
		if err := s.do(ctx, http.MethodPost, "", part, nil); err != nil {
			return head, err
		}
		head.Data.Parts = fmt.Appendln(head.Data.Parts, name)
	}
	return head, nil
}

// Delete removes an item, if it exists. Its parts go first, so that none is left without a head.
func (s *Stash) Delete(ctx context.Context, item string) error {
	head, err := s.secret(ctx, s.secretName(item))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(head.Data.Parts)) {
		if err := s.delete(ctx, name); err != nil {
			return err
		}
	}
	return s.delete(ctx, head.Metadata.Name)
}

// DeleteParts removes the parts of all items, such as those of a write that was cut off.
func (s *Stash) DeleteParts(ctx context.Context) error {
	parts, err := s.labeled(ctx, partLabel, s.Name)
	for _, part := range parts {
		err = errors.Join(err, s.delete(ctx, part.Metadata.Name))
	}
	return err
}

func (s *Stash) delete(ctx context.Context, name string) error {
	return ignoreNotFound(s.do(ctx, http.MethodDelete, "/"+url.PathEscape(name), nil, nil))
}
