package hosted

import (
	"context"
	"fmt"
	"net/url"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Status says whether a workspace exists, and where its plans are made.
type Status int

// The statuses.
const (
	Missing Status = iota
	RunsLocally
	RunsRemotely
)

// Workspace is one that may not exist yet.
type Workspace struct {
	config Config
	client *client
}

// Connect finds the service's API.
func Connect(ctx context.Context, config Config) (*Workspace, error) {
	switch at := config.At; {
	case at.Setting("organization") == "":
		return nil, fault.Invalid.Errorf("the %s backend has no organization: set one", at.Type)
	case at.Type == "remote" && at.Setting("workspaces.name")+at.Setting("workspaces.prefix") == "":
		return nil, fault.Invalid.Errorf("the remote backend has no workspaces: set their name or prefix")
	}
	client, err := newClient(ctx, config)
	return &Workspace{config, client}, err
}

func (w *Workspace) String() string {
	return w.config.At.Setting("organization") + "/" + w.config.At.HostedWorkspace()
}

func (w *Workspace) show(ctx context.Context) (*record, error) {
	return get[record](ctx, w.client, w.client.base.JoinPath("workspaces", url.PathEscape(w.config.At.HostedWorkspace())))
}

// Status decides as Terraform does.
func (w *Workspace) Status(ctx context.Context) (Status, error) {
	workspace, err := w.show(ctx)
	if err != nil {
		return Missing, err
	}
	if workspace != nil && (workspace.Attributes.ExecutionMode == "local" || w.config.forcedLocal()) {
		return RunsLocally, nil
	}
	switch entitlements, err := get[record](ctx, w.client, w.client.base.JoinPath("entitlement-set")); {
	case err != nil:
		return Missing, err
	case entitlements == nil: // which must not pass for a state that is lost
		return Missing, fault.BackendUnreachable.Errorf("the organization of the workspace %s is not found: check its name, and that the token belongs to it", w)
	case workspace == nil:
		return Missing, nil
	case entitlements.Attributes.Operations:
		return RunsRemotely, nil
	default: // a service that only stores states
		return RunsLocally, nil
	}
}

// Create makes the workspace with local execution, and with the tags and in the project
// that the settings give. It is no error if somebody else has just made it.
func (w *Workspace) Create(ctx context.Context) error {
	workspace := record{Type: "workspaces", Relationships: tagRelationships(w.config.At.WorkspaceTags())}
	workspace.Attributes.Name, workspace.Attributes.ExecutionMode = w.config.At.HostedWorkspace(), "local"
	if name := w.config.At.Setting("workspaces.project"); name != "" {
		id, err := w.project(ctx, name)
		if err != nil {
			return err
		}
		workspace.Relationships["project"] = document[any]{record{Type: "projects", ID: id}}
	}
	_, err := w.client.create(ctx, workspace)
	if err != nil {
		if status, _ := w.Status(ctx); status != Missing {
			return nil
		}
	}
	return err
}

func tagRelationships(tags any) map[string]document[any] {
	kind, records := "tags", []record{}
	switch tags := tags.(type) {
	case []any:
		for _, name := range tags {
			tag := record{Type: kind}
			tag.Attributes.Name = fmt.Sprint(name)
			records = append(records, tag)
		}
	case map[string]any:
		kind = "tag-bindings"
		for key, value := range tags {
			tag := record{Type: kind}
			tag.Attributes.Key, tag.Attributes.Value = key, fmt.Sprint(value)
			records = append(records, tag)
		}
	default:
		return map[string]document[any]{}
	}
	return map[string]document[any]{kind: {records}}
}

// project returns the ID of a project, which it creates if need be, as Terraform would.
func (w *Workspace) project(ctx context.Context, name string) (string, error) {
	find := func() (string, error) {
		list := w.client.base.JoinPath("projects")
		list.RawQuery = url.Values{"filter[names]": {name}}.Encode()
		projects, err := get[[]record](ctx, w.client, list)
		if projects != nil {
			for _, project := range *projects {
				if project.Attributes.Name == name {
					return project.ID, nil
				}
			}
		}
		return "", err
	}
	if id, err := find(); id != "" || err != nil {
		return id, err
	}
	project := record{Type: "projects"}
	project.Attributes.Name = name
	id, err := w.client.create(ctx, project)
	if err != nil {
		if id, _ := find(); id != "" { // another deployment was quicker
			return id, nil
		}
	}
	return id, err
}
