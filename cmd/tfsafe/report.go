package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/text"
	"github.com/tfsafe/tfsafe/outputs"
)

type errorJSON struct {
	Reason    string            `json:"reason"`
	Message   string            `json:"message"`
	Terminal  bool              `json:"terminal"`
	Token     string            `json:"token,omitempty"`
	Addresses []string          `json:"addresses,omitempty"`
	IDs       map[string]string `json:"ids,omitempty"`
	Path      string            `json:"path,omitempty"`
	LockID    string            `json:"lock_id,omitempty"`
}

type changeJSON struct {
	Address    string          `json:"address"`
	Action     exec.Action     `json:"action"`
	Reason     string          `json:"reason,omitempty"`
	MovedFrom  string          `json:"moved_from,omitempty"`
	ActedOn    bool            `json:"acted_on,omitempty"`
	Attributes []attributeJSON `json:"attributes,omitempty"`
}

// attributeJSON converts from exec.Attribute.
type attributeJSON struct {
	Path              string `json:"path"`
	Before            string `json:"before,omitempty"`
	After             string `json:"after,omitempty"`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
}

// versionChangeJSON converts from tfsafe.VersionChange.
type versionChangeJSON struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

type resourceJSON struct {
	Address  string `json:"address"`
	Type     string `json:"type"`
	Provider string `json:"provider"`
	Tainted  bool   `json:"tainted,omitempty"`
}

// finish prints the document or the error, and returns the exit code.
func (a *app) finish(err error) int {
	code := 0
	if status, ok := errors.AsType[exitStatus](err); ok {
		code, err = int(status), nil
	}
	if err != nil {
		code, a.document["error"] = exitFailed, describeError(err)
		if !a.json {
			fmt.Fprintf(a.stderr, "tfsafe: %s: %s\n", tfsafe.Reason(err), text.Escape(err.Error()+hint(err)))
		}
	}
	if a.json && len(a.document) > 0 {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(a.document); err != nil {
			fmt.Fprintln(a.stderr, "tfsafe:", err)
			return exitFailed
		}
	}
	return code
}

func describeError(err error) errorJSON {
	described := errorJSON{Reason: tfsafe.Reason(err), Message: err.Error() + hint(err), Terminal: tfsafe.IsTerminal(err)}
	if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
		described.Token, described.Addresses, described.IDs, described.Path = incident.Token, incident.Addresses, incident.IDs, incident.Path
	}
	if lock, ok := errors.AsType[*exec.LockError](err); ok {
		described.LockID = lock.ID
	}
	return described
}

// hint gives the command line's form of the library's remedy.
func hint(err error) string {
	if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
		text := "\nTo accept, pass --accept " + incident.Token
		if flag := acceptanceFlags[incident.Reason]; flag != "" {
			text += " (or --" + flag + " to deploy or destroy)"
		}
		if errors.Is(err, tfsafe.ErrBackendChanged) && !strings.HasPrefix(incident.Token, ledger.GoneToken) {
			text += `. To move the state, see "tfsafe move --help"`
		}
		return text + "."
	}
	if lock, ok := errors.AsType[*exec.LockError](err); ok && (lock.ID != "" || lock.Left) {
		return "\n" + `To unlock, see "tfsafe unlock --help".`
	}
	return ""
}

// say prints text for people. With --json it prints nothing.
func (a *app) say(format string, args ...any) {
	if !a.json {
		fmt.Fprint(a.stdout, text.Escape(fmt.Sprintf(format, args...)))
	}
}

// report notes a result for --json. After an error only a part of it is known.
func (a *app) report(result tfsafe.Result, err error, showSensitive bool) {
	if result.Receipt != "" {
		a.document["receipt"] = result.Receipt
	}
	if len(result.Versions) > 0 {
		a.document["versions"] = result.Versions
	}
	if plan := result.Plan; plan != nil {
		if len(plan.Versions) > 0 {
			a.document["versions"] = plan.Versions
		}
		a.document["version_changes"] = versionChangesJSON(plan.VersionChanges)
		a.document["changes"], a.document["drift"] = changesJSON(plan.Changes), changesJSON(plan.Drift)
		a.document["output_changes"] = changesJSON(plan.Outputs)
		if plan.Digest != "" {
			a.document["digest"] = plan.Digest
		}
	}
	if !result.CheckedAt.IsZero() {
		a.document["check"] = result.Check
		a.document["checked_at"] = result.CheckedAt
	}
	if result.Revision != "" {
		a.document["revision"] = result.Revision
	}
	if err == nil || result.Resources != nil {
		resources := []resourceJSON{}
		for _, r := range result.Resources {
			resources = append(resources, resourceJSON{r.Address, r.Type, r.Provider, r.Tainted})
		}
		a.document["resources"] = resources
	}
	if result.Owner != "" {
		a.document["owner"] = result.Owner
	}
	a.reportWarnings(result.Warnings)
	if err == nil {
		a.document["exists"] = result.Exists
		if result.Outputs.Len() > 0 {
			a.say("\nOutputs:\n")
		}
		a.reportOutputs(result.Outputs, showSensitive)
	}
}

func (a *app) reportWarnings(warnings []tfsafe.Diagnostic) {
	var texts []string
	for _, warning := range warnings {
		texts = append(texts, warning.String())
		a.document["warnings"] = texts
	}
}

func (a *app) reportOutputs(set outputs.Set, showSensitive bool) {
	if showSensitive {
		set = set.Reveal()
	}
	if a.document["outputs"] = set; set.Len() > 0 {
		a.say("%s", set.Table())
	}
}

func versionChangesJSON(changes []tfsafe.VersionChange) []versionChangeJSON {
	list := []versionChangeJSON{}
	for _, change := range changes {
		list = append(list, versionChangeJSON(change))
	}
	return list
}

func changesJSON(changes []tfsafe.Change) []changeJSON {
	list := []changeJSON{}
	for _, change := range changes {
		c := changeJSON{Address: change.Address, Action: change.Action, Reason: change.Reason, MovedFrom: change.MovedFrom, ActedOn: change.ActedOn}
		for _, attribute := range change.Attributes {
			c.Attributes = append(c.Attributes, attributeJSON(attribute))
		}
		list = append(list, c)
	}
	return list
}
