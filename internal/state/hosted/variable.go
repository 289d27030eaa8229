package hosted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/backendhttp"
)

// Variable is one of a workspace's environment variables, which a local run does not get. An error
// of its methods matches [errors.ErrUnsupported] if the service or the token does not allow it.
type Variable struct {
	workspace        *Workspace
	key, description string
	// list is where the workspace's variables are, and id is empty unless this one is among them.
	list *url.URL
	id   string
}

// Variable makes no request.
func (w *Workspace) Variable(key, description string) *Variable {
	return &Variable{workspace: w, key: key, description: description}
}

// Get returns "" if the variable or its workspace does not exist. The other methods follow a Get.
func (v *Variable) Get(ctx context.Context) (string, error) {
	client := v.workspace.client
	if v.list == nil {
		workspace, err := v.workspace.show(ctx)
		if workspace == nil {
			return "", err
		}
		v.list = client.api.JoinPath("workspaces", url.PathEscape(workspace.ID), "vars")
	}
	var variables document[[]record]
	if err := client.call(ctx, "reading the workspace's variables", http.MethodGet, v.list, nil, &variables); err != nil {
		return "", err
	}
	v.id = ""
	for _, variable := range variables.Data {
		if variable.Attributes.Key == v.key && variable.Attributes.Category == "env" {
			v.id = variable.ID
			return variable.Attributes.Value, nil
		}
	}
	return "", nil
}

// Put does nothing for a workspace that does not exist.
func (v *Variable) Put(ctx context.Context, value string) error {
	if v.list == nil {
		return nil
	}
	variable := record{Type: "vars", ID: v.id}
	variable.Attributes.Key = v.key
	variable.Attributes.Value = value
	variable.Attributes.Category = "env"
	variable.Attributes.Description = v.description
	what := "setting the workspace's variable " + v.key
	if v.id == "" {
		return v.workspace.client.call(ctx, what, http.MethodPost, v.list, document[record]{variable}, nil)
	}
	return v.workspace.client.call(ctx, what, http.MethodPatch, v.list.JoinPath(url.PathEscape(v.id)), document[record]{variable}, nil)
}

// Delete does nothing for a variable that does not exist.
func (v *Variable) Delete(ctx context.Context) error {
	if v.id == "" {
		return nil
	}
	return v.workspace.client.call(ctx, "deleting the workspace's variable "+v.key, http.MethodDelete, v.list.JoinPath(url.PathEscape(v.id)), nil, nil)
}

// maxVariables bounds the list of a workspace's variables.
const maxVariables = 64 << 20

// call makes a request about variables. The service answers one that the token may not make as if there were nothing.
func (c *client) call(ctx context.Context, what, method string, u *url.URL, content, reply any) error {
	var body []byte
	if content != nil {
		body, _ = json.Marshal(content) // plain values only
	}
	response, err := c.send(ctx, method, u, body, nil)
	if err != nil {
		return backendhttp.Unreachable(what, err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusForbidden, status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		return fmt.Errorf("%s: %w", what, errors.ErrUnsupported)
	case status/100 != 2:
		return fault.BackendUnreachable.Errorf("%s: the server answered %s", what, response.Status)
	case reply != nil && json.NewDecoder(io.LimitReader(response.Body, maxVariables)).Decode(reply) != nil:
		return fault.BackendUnreachable.Errorf("%s: the server's answer cannot be read", what)
	default:
		return nil
	}
}
