// Package kubestate works on the Secrets and the Lease of Terraform's kubernetes
// backend, where Terraform cannot: it never deletes a default workspace, cannot
// unlock a state that does not exist yet, and cannot look at one without a risk of erasing it.
// It also asks a cluster whether a pod is gone.
package kubestate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
)

const (
	lockAnnotation = "app.terraform.io/lock-info"
	maxReply       = 64 << 20
)

var (
	errNotFound     = errors.New("not found")
	errUnauthorized = errors.New("the login was not accepted")
	// ErrForbidden is in the error for a request that the login may not make.
	ErrForbidden = errors.New("forbidden")
)

// Client reaches the states of one namespace and secret_suffix.
type Client struct {
	access
	http              *http.Client
	namespace, suffix string
	labels            map[string]string
}

// New makes no request, but runs any login plugin. The error matches [errors.ErrUnsupported] for a login that
// only Terraform can do.
func New(ctx context.Context, config Config) (*Client, error) {
	c, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	c.namespace = cmp.Or(config.Location.Setting("namespace"), "default")
	c.suffix = config.Location.Setting("secret_suffix")
	if c.suffix == "" {
		return nil, fault.Invalid.Errorf("the kubernetes backend needs a secret_suffix")
	}
	c.labels = config.Location.Texts("labels")
	return c, nil
}

// dial returns a client that knows of no state.
func dial(ctx context.Context, config Config) (*Client, error) {
	a, err := config.access(ctx)
	if err != nil {
		return nil, err
	}
	transport, err := a.Client()
	return &Client{access: a, http: transport}, err
}

type metadata struct {
	Name            string            `json:"name,omitempty"`
	ResourceVersion string            `json:"resourceVersion"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
}

// Lock is a Lease as it was at one moment. ID is empty if nobody held it.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time

	lease metadata
}

func (c *Client) lock(ctx context.Context, workspace string) (Lock, error) {
	var lease struct {
		Metadata metadata
		Spec     struct{ HolderIdentity string }
	}
	err := c.do(ctx, http.MethodGet, c.leasePath("lock-tfstate-"+workspace+"-"+c.suffix), nil, &lease)
	if err != nil && !errors.Is(err, errNotFound) {
		return Lock{}, err
	}
	var lock Lock
	_ = json.Unmarshal([]byte(lease.Metadata.Annotations[lockAnnotation]), &lock) // it only describes the holder
	lock.ID, lock.lease = lease.Spec.HolderIdentity, lease.Metadata
	return lock, nil
}

// Unlock frees the lock, unless its Lease has changed since it was read.
func (c *Client) Unlock(ctx context.Context, lock Lock) error {
	var lease map[string]any
	path := c.leasePath(lock.lease.Name)
	if err := c.do(ctx, http.MethodGet, path, nil, &lease); err != nil {
		return ignoreNotFound(err)
	}
	// An update, not a patch: a role made for the backend need not allow patches.
	meta, _ := lease["metadata"].(map[string]any)
	if meta == nil {
		return fault.BackendUnreachable.Errorf("the cluster's answer for %s is no Lease", lock.lease.Name)
	}
	annotations, _ := meta["annotations"].(map[string]any)
	spec, _ := lease["spec"].(map[string]any)
	delete(annotations, lockAnnotation)
	delete(spec, "holderIdentity")
	meta["resourceVersion"] = lock.lease.ResourceVersion
	return ignoreNotFound(c.do(ctx, http.MethodPut, path, lease, nil))
}

// Record is a workspace's objects as they were at one moment.
type Record struct {
	Lock    Lock
	secrets []metadata
}

// HasState reports whether there was any Secret.
func (r Record) HasState() bool { return len(r.secrets) > 0 }

// Record returns the workspace's objects.
func (c *Client) Record(ctx context.Context, workspace string) (record Record, err error) {
	if record.Lock, err = c.lock(ctx, workspace); err != nil {
		return record, err
	}
	listed, err := c.secretsWith(ctx, map[string]string{"tfstate": "true", suffixLabel: c.suffix, "tfstateWorkspace": workspace})
	for _, item := range listed {
		record.secrets = append(record.secrets, item.Metadata)
	}
	return record, err
}

// Delete removes the objects, and stops at one that has changed since it was read.
// The last part of a state goes first, as Terraform crashes on a gap.
func (c *Client) Delete(ctx context.Context, record Record) error {
	if lease := record.Lock.lease; lease.Name != "" {
		if err := c.delete(ctx, c.leasePath(lease.Name), lease); err != nil {
			return err
		}
	}
	lastFirst := func(a, b metadata) int { return cmp.Or(len(b.Name)-len(a.Name), strings.Compare(b.Name, a.Name)) }
	for _, secret := range slices.SortedFunc(slices.Values(record.secrets), lastFirst) {
		if err := c.delete(ctx, c.secretsPath()+"/"+url.PathEscape(secret.Name), secret); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) delete(ctx context.Context, path string, object metadata) error {
	options := map[string]metadata{"preconditions": {ResourceVersion: object.ResourceVersion}}
	return ignoreNotFound(c.do(ctx, http.MethodDelete, path, options, nil))
}

func ignoreNotFound(err error) error {
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

func (c *Client) secretsPath() string {
	return "/api/v1/namespaces/" + url.PathEscape(c.namespace) + "/secrets"
}

func (c *Client) leasePath(name string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(c.namespace) + "/leases/" + url.PathEscape(name)
}

func (c *Client) do(ctx context.Context, method, path string, body, reply any) error {
	var sent []byte
	if body != nil {
		sent, _ = json.Marshal(body) // decoded JSON, or strings
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.host, "/")+path, bytes.NewReader(sent))
	if err != nil {
		return backendhttp.Unreachable("asking the cluster", err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	} else if c.username != "" {
		request.SetBasicAuth(c.username, c.password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return backendhttp.Unreachable("asking the cluster", err)
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode/100 == 2 {
		if reply != nil && decoder.Decode(reply) != nil {
			return fault.BackendUnreachable.Errorf("the answer to %s is not from a Kubernetes API: check the backend's host", path)
		}
		return nil
	}
	// The reason, unlike the status, cannot come from some other server.
	var status struct{ Reason, Message string }
	switch _ = decoder.Decode(&status); status.Reason {
	case "NotFound":
		return fault.BackendUnreachable.Errorf("%s: %w", status.Message, errNotFound)
	case "Unauthorized":
		return fault.BackendUnreachable.Errorf("the cluster answered %s %s with %s: %w", method, path, response.Status, errUnauthorized)
	case "Forbidden":
		return fault.BackendUnreachable.Errorf("%w: the cluster answered %s %s with %s: %s", ErrForbidden, method, path, response.Status, status.Message)
	case "Conflict", "AlreadyExists":
		return fault.StateLocked.Errorf("another run has just used the state, so call again: %s", status.Message)
	default:
		return fault.BackendUnreachable.Errorf("the cluster answered %s %s with %s: %s", method, path, response.Status, status.Message)
	}
}
