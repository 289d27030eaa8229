// Package hosted looks up and sets up a workspace of HCP Terraform, or of another
// service behind the cloud block or the remote backend. The state itself is left to Terraform.
package hosted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

// Config is what Terraform would find the service and its token by.
type Config struct {
	At       *location.Location
	Env      map[string]string
	CLI      *cliconfig.Config
	OpenTofu bool
}

// forcedLocal is Terraform's own switch for running here, whatever the workspace says.
func (c Config) forcedLocal() bool { return c.Env["TF_FORCE_LOCAL_BACKEND"] != "" }

func (c Config) host() (string, error) {
	given := c.At.Setting("hostname")
	if given == "" && c.OpenTofu {
		return "", fault.Invalid.Errorf("OpenTofu has no default host for the %s backend: set hostname", c.At.Type)
	}
	host, err := svchost.ForComparison(cmp.Or(given, "app.terraform.io"))
	if err != nil { // which is not quoted, as it may be a URL with a password
		return "", fault.Invalid.Errorf("the %s backend's hostname is not a host's name: give one such as tfe.example.com, without https://", c.At.Type)
	}
	return host.String(), nil
}

func (c Config) service() registry.Service {
	switch {
	case c.At.Type == "cloud":
		return "tfe.v2"
	case c.forcedLocal():
		return "state.v2"
	default:
		return "tfe.v2.1"
	}
}

// client calls the API, whose part about the backend's organization is at base.
type client struct {
	api, base *url.URL
	token     string
	// reader retries and follows redirects, and writer follows none.
	reader *download.Client
	writer *http.Client
}

func newClient(ctx context.Context, config Config) (*client, error) {
	host, err := config.host()
	if err != nil {
		return nil, err
	}
	c := &client{token: config.At.Setting("token")}
	if c.token == "" {
		if c.token, err = config.CLI.Token(ctx, host); err != nil {
			return nil, fault.BackendUnreachable.Wrap(err)
		}
	}
	if c.token == "" {
		return nil, fault.Invalid.Errorf("there is no token for %s: give one in Credentials, in the CLI configuration or as the backend's token", host)
	}
	if c.writer, err = (backendhttp.Transport{Env: config.Env}).Client(); err != nil {
		return nil, err
	}
	c.reader = &download.Client{HTTP: &http.Client{Transport: c.writer.Transport}}
	c.api, err = registry.Client{Downloader: c.reader, Config: config.CLI}.Discover(ctx, host, config.service())
	if err != nil {
		return nil, unreachable(ctx, "finding the backend's API", err)
	}
	c.base = c.api.JoinPath("organizations", url.PathEscape(config.At.Setting("organization")))
	return c, nil
}

// record is an object of the API, with the attributes that matter here.
type record struct {
	Type       string `json:"type"`
	ID         string `json:"id,omitempty"`
	Attributes struct {
		Name          string `json:"name,omitempty"`
		ExecutionMode string `json:"execution-mode,omitempty"`
		Operations    bool   `json:"operations,omitempty"`
		Key           string `json:"key,omitempty"`
		Value         string `json:"value,omitempty"`
		Category      string `json:"category,omitempty"`
		Description   string `json:"description,omitempty"`
	} `json:"attributes,omitzero"`
	Relationships map[string]document[any] `json:"relationships,omitempty"`
}

type document[T any] struct {
	Data T `json:"data"`
}

// get returns nil for what does not exist, or is hidden from the token.
func get[T any](ctx context.Context, c *client, u *url.URL) (*T, error) {
	var reply document[T]
	switch _, err := c.reader.JSON(ctx, download.Request{URL: u, Token: c.token}, &reply); {
	case download.NotFound(err):
		return nil, nil
	case err != nil:
		return nil, unreachable(ctx, "asking the backend", err)
	}
	return &reply.Data, nil
}

// create adds an object to the organization, and returns its ID.
func (c *client) create(ctx context.Context, object record) (string, error) {
	what := fmt.Sprintf("creating the %s %q", strings.TrimSuffix(object.Type, "s"), object.Attributes.Name)
	return c.post(ctx, what, c.base.JoinPath(object.Type), document[record]{object})
}

// The pauses between tries double from the first to the last, which makes about a minute in all.
const firstPause, lastPause = 250 * time.Millisecond, 32 * time.Second

// send repeats a request that is answered with "too many requests", or with one of the passing statuses.
func (c *client) send(ctx context.Context, method string, u *url.URL, body []byte, passing []int) (*http.Response, error) {
	for pause := firstPause; ; pause *= 2 {
		request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Content-Type", "application/vnd.api+json")
		response, err := c.writer.Do(request)
		if err != nil || pause > lastPause || response.StatusCode != http.StatusTooManyRequests && !slices.Contains(passing, response.StatusCode) {
			return response, err
		}
		_ = response.Body.Close()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// post returns the ID in the reply. what starts the message of an error.
func (c *client) post(ctx context.Context, what string, u *url.URL, content any, passing ...int) (string, error) {
	body, _ := json.Marshal(content) // plain values only
	response, err := c.send(ctx, http.MethodPost, u, body, passing)
	if err != nil {
		return "", backendhttp.Unreachable(what, err)
	}
	defer response.Body.Close()
	var reply struct {
		Data   struct{ ID string }
		Errors [1]struct{ Title, Detail string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) // the status decides
	switch why := reply.Errors[0]; response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return reply.Data.ID, nil
	case http.StatusUnprocessableEntity:
		return "", fault.Invalid.Errorf("%s: the server refused: %q; change the backend's settings, or the token's rights", what, cmp.Or(why.Detail, why.Title))
	case http.StatusConflict:
		return "", fault.StateLocked.Errorf("%s: another run is at work there: %q; call again", what, cmp.Or(why.Detail, why.Title))
	default:
		return "", fault.BackendUnreachable.Errorf("%s: the server answered %s; check that the token may do that", what, response.Status)
	}
}

func unreachable(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	// The cause is kept as text, or the error would also count as a failed download.
	return fault.BackendUnreachable.Errorf("%s: %s", what, err.Error())
}
