package hcpserver

import (
	"cmp"
	"crypto/md5" //nolint:gosec // the API's choice
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/", "state.v2": "/api/v2/"}`)
	})
	for route, handle := range map[string]handler{
		"GET ping": func(request) (int, any) { return http.StatusNoContent, []byte{} },
		"GET organizations/{organization}/entitlement-set":   entitlements,
		"GET organizations/{organization}/projects":          listProjects,
		"POST organizations/{organization}/projects":         createProject,
		"GET organizations/{organization}/workspaces":        listWorkspaces,
		"POST organizations/{organization}/workspaces":       createWorkspace,
		"GET organizations/{organization}/workspaces/{name}": showWorkspace,
		"GET workspaces/{id}":                                showWorkspace,
		"PATCH workspaces/{id}":                              showWorkspace,
		"GET workspaces/{id}/tag-bindings":                   listTagBindings,
		"POST workspaces/{id}/actions/{action}":              lockOrUnlock,
		"GET workspaces/{id}/current-state-version":          showStateVersion,
		"POST workspaces/{id}/state-versions":                createStateVersion,
		"GET workspaces/{id}/download":                       func(r request) (int, any) { return http.StatusOK, r.workspace.State },
		"POST workspaces/{id}/configuration-versions":        countRun,
		"GET workspaces/{id}/vars":                           listVariables,
		"POST workspaces/{id}/vars":                          changeVariable,
		"PATCH workspaces/{id}/vars/{variable}":              changeVariable,
		"DELETE workspaces/{id}/vars/{variable}":             changeVariable,
		"POST runs":                                          countRun,
	} {
		mux.Handle(strings.Replace(route, " ", " /api/v2/", 1), s.serve(handle))
	}
	return mux
}

func record(kind, id string, attributes object) object {
	return object{"type": kind, "id": id, "attributes": attributes}
}

func page(records []object) (int, any) {
	return http.StatusOK, object{"data": append([]object{}, records...), "meta": object{"pagination": object{"current-page": 1, "total-pages": 1}}}
}

func countRun(r request) (int, any) {
	r.RunRequests++
	return http.StatusUnprocessableEntity, "this server runs nothing"
}

func entitlements(r request) (int, any) {
	return http.StatusOK, object{"data": record("entitlement-sets", "org-1", object{"operations": !r.StateOnly, "state-storage": true})}
}

func listProjects(r request) (int, any) {
	var records []object
	for _, name := range r.Projects {
		if name == r.URL.Query().Get("filter[names]") {
			records = append(records, record("projects", "prj-"+name, object{"name": name}))
		}
	}
	return page(records)
}

func createProject(r request) (int, any) {
	name := r.sent.Attributes.Name
	if slices.Contains(r.Projects, name) {
		return http.StatusUnprocessableEntity, "Name has already been taken"
	}
	r.Projects = append(r.Projects, name)
	return http.StatusCreated, object{"data": record("projects", "prj-"+name, object{"name": name})}
}

// newestVersion is what the service gives a workspace that asks for none. No binary of the tests has it.
const newestVersion = "1.99.0"

func (w *Workspace) record(name string) object {
	return record("workspaces", "ws-"+name, object{
		"name": name, "execution-mode": w.Execution, "operations": w.Execution != "local", "locked": w.Locked,
		"tag-names": slices.AppendSeq([]string{}, maps.Keys(w.Tags)), "terraform-version": newestVersion,
		"permissions": object{"can-queue-run": true, "can-queue-apply": true},
	})
}

func showWorkspace(r request) (int, any) {
	return http.StatusOK, object{"data": r.workspace.record(r.name)}
}

func listWorkspaces(r request) (int, any) {
	var records []object
	query := r.URL.Query()
	for name, w := range r.Workspaces {
		matches := strings.Contains(name, query.Get("search[name]")) && slices.Contains([]string{"", "prj-" + w.Project}, query.Get("filter[project][id]"))
		for tag := range strings.SplitSeq(query.Get("search[tags]"), ",") {
			_, has := w.Tags[tag]
			matches = matches && (has || tag == "")
		}
		for i := 0; query.Has(fmt.Sprintf("filter[tagged][%d][key]", i)); i++ {
			filter := fmt.Sprintf("filter[tagged][%d]", i)
			matches = matches && w.Tags[query.Get(filter+"[key]")] == query.Get(filter+"[value]")
		}
		if matches {
			records = append(records, w.record(name))
		}
	}
	return page(records)
}

var legalName = regexp.MustCompile(`^[\w-]+$`)

func createWorkspace(r request) (int, any) {
	name, related := r.sent.Attributes.Name, r.sent.Relationships
	switch {
	case r.Workspaces[name] != nil:
		return http.StatusUnprocessableEntity, "Name has already been taken"
	case !legalName.MatchString(name):
		return http.StatusUnprocessableEntity, "Name can only include letters, numbers, - and _"
	}
	w := &Workspace{Execution: cmp.Or(r.sent.Attributes.Execution, "remote"), Project: strings.TrimPrefix(related.Project.Data.ID, "prj-"), Tags: map[string]string{}}
	for _, tag := range related.Tags.Data {
		w.Tags[tag.Attributes.Name] = ""
	}
	for _, tag := range related.TagBindings.Data {
		w.Tags[tag.Attributes.Key] = tag.Attributes.Value
	}
	r.Workspaces[name] = w
	return http.StatusCreated, object{"data": w.record(name)}
}

func listTagBindings(r request) (int, any) {
	var records []object
	for key, value := range r.workspace.Tags {
		records = append(records, record("tag-bindings", "tb-"+key, object{"key": key, "value": value}))
	}
	return page(records)
}

func listVariables(r request) (int, any) {
	if r.RefuseVariables {
		return http.StatusNotFound, "not found"
	}
	var records []object
	for key, value := range r.workspace.Variables {
		records = append(records, record("vars", "var-"+key, object{"key": key, "value": value, "category": "env"}))
	}
	return page(records)
}

func changeVariable(r request) (int, any) {
	sent := r.sent.Attributes
	key := cmp.Or(strings.TrimPrefix(r.PathValue("variable"), "var-"), sent.Key)
	_, exists := r.workspace.Variables[key]
	switch {
	case r.RefuseVariables, !exists && r.Method != http.MethodPost:
		return http.StatusNotFound, "not found"
	case r.Method == http.MethodDelete:
		delete(r.workspace.Variables, key)
		return http.StatusNoContent, []byte{}
	case exists && r.Method == http.MethodPost, sent.Category != "env":
		return http.StatusUnprocessableEntity, "the key is taken, or the category is wrong"
	case r.workspace.Variables == nil:
		r.workspace.Variables = map[string]string{}
	}
	r.workspace.Variables[key] = sent.Value
	return http.StatusOK, object{"data": record("vars", "var-"+key, object{"key": key})}
}

func lockOrUnlock(r request) (int, any) {
	switch lock := r.PathValue("action") == "lock"; {
	case lock == r.workspace.Locked:
		return http.StatusConflict, "conflict"
	case !lock && len(r.UnlockAnswers) > 0:
		status := r.UnlockAnswers[0]
		r.UnlockAnswers = r.UnlockAnswers[1:]
		return status, "Unable to unlock: the latest state version is still pending"
	case !lock && r.RefuseUnlock:
		return http.StatusNotFound, "not found"
	default:
		r.workspace.Locked = lock
		return showWorkspace(r)
	}
}

func showStateVersion(r request) (int, any) {
	if r.workspace.State == nil {
		return http.StatusNotFound, "not found"
	}
	return http.StatusOK, object{"data": record("state-versions", "sv-1", object{
		"hosted-state-download-url": "https://" + r.Host + "/api/v2/workspaces/ws-" + r.name + "/download",
	})}
}

func createStateVersion(r request) (int, any) {
	var stored struct {
		Lineage string
		Serial  uint64
	}
	_ = json.Unmarshal(r.workspace.State, &stored) // there may be none
	switch sent := r.sent.Attributes; {
	case sent.State == nil: // to which a client answers by sending the state in the request itself
		return http.StatusUnprocessableEntity, "param is missing or the value is empty: state"
	case r.RefuseStates, sent.MD5 != fmt.Sprintf("%x", md5.Sum(sent.State)): //nolint:gosec // the API's choice
		return http.StatusPreconditionFailed, "precondition failed"
	case !r.workspace.Locked:
		return http.StatusConflict, "the workspace is not locked"
	case !sent.Force && stored.Lineage != "" && (sent.Lineage != stored.Lineage || sent.Serial < stored.Serial):
		return http.StatusConflict, "the lineage or serial does not follow the current state's"
	}
	r.workspace.State = r.sent.Attributes.State
	_, version := showStateVersion(r)
	return http.StatusCreated, version
}
