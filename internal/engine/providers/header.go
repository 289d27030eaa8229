package providers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// headerWriter gathers what recovery needs beside the providers' answers.
type headerWriter struct {
	Apply
	saved planfile.Saved
	// keyed holds the providers with OpenTofu's for_each, of which a plan does not say which instance is meant.
	keyed map[string]bool
	// unseen holds the addresses of each terraform_data for which the host can answer, and lost the blocks
	// of the others that are updated or replaced.
	unseen map[string]bool
	lost   map[tfconfig.Served]bool
}

func newHeaderWriter(a Apply, saved planfile.Saved) headerWriter {
	h := headerWriter{a, saved, tfconfig.KeyedProviders(a.Store.Module.Tree), map[string]bool{}, map[tfconfig.Served]bool{}}
	for _, change := range a.Changes {
		at, _ := address.Parse(change.Address, "")
		if !strings.HasPrefix(at.Resource, "terraform_data.") {
			continue
		}
		block := blockOf(change.Address, a.Store.Module)
		runsNothing := change.Action == exec.Update || !block.Provisioned
		if runsNothing && !block.Unknown && saved.Writes[change.Address].DataAttributes("any") != nil {
			h.unseen[change.Address] = true
		} else if change.Action == exec.Update || change.Action == exec.Replace {
			h.lost[tfconfig.Served{Module: at.Module, Resource: at.Resource}] = true
		}
	}
	return h
}

// lostTrigger returns the name of a terraform_data that would have the object replaced again, or "".
func (h headerWriter) lostTrigger(block Create) string {
	at, _ := address.Parse(block.Address, "")
	for _, trigger := range block.TriggeredBy {
		if h.lost[tfconfig.Served{Module: at.Module, Resource: trigger}] {
			return trigger
		}
	}
	return ""
}

// list gives the next index to an object of the header.
func (w *Watch) list(writer headerWriter, at string, isWritten bool) {
	if isWritten && writer.unseen[at] {
		w.unseen[at] = len(w.writes)
	}
	w.writes = append(w.writes, writer.saved.Writes[at])
}

// fillHeader takes the providers that are behind a gateway that records.
func (w *Watch) fillHeader(a Apply, saved planfile.Saved, recorded map[string]bool) {
	writer := newHeaderWriter(a, saved)
	w.unseen = map[string]int{}
	for _, create := range a.Creates {
		if recorded[create.Provider] || writer.unseen[create.Address] {
			w.creates = append(w.creates, create)
			w.list(writer, create.Address, true)
			described := writer.describe(create)
			if len(create.AfterCreate) > 0 {
				described.Obstacle = strings.Join(create.AfterCreate, " and ") + " may not have run after it, and an import runs no action"
			}
			if trigger := writer.lostTrigger(create); trigger != "" {
				described.Obstacle = "the state may lack the change of " + trigger + ", which would have it replaced again: deploy that target first"
			}
			w.Header.Creates = append(w.Header.Creates, described)
		}
	}
	for _, change := range a.Changes {
		if change.MovedFrom != "" {
			w.Header.MovedFrom = append(w.Header.MovedFrom, change.MovedFrom)
		}
	}
	planned, err := statefile.Parse(saved.State)
	if err != nil || saved.State == nil {
		w.listChanges(writer, a.From, func(c exec.Change) string { return cmp.Or(c.MovedFrom, c.Address) })
		return
	}
	w.listChanges(writer, planned, func(c exec.Change) string { return c.Address })
	// Terraform would save the moves, the imports and all that the plan has read along with the first change.
	if (planned.HasObjects() || a.From.HasObjects()) && !planned.SameRecords(a.From) {
		w.PlannedState = w.key.Seal(saved.State)
	}
}

// altersObject reports whether the action may have a provider update or delete an object.
func altersObject(action exec.Action) bool {
	return !slices.Contains([]exec.Action{exec.Create, exec.Forget, exec.Move, exec.Import, exec.Invoke}, action)
}

// listChanges lists each object of the state at an address that the plan alters. addressIn gives that address.
func (w *Watch) listChanges(writer headerWriter, state *statefile.State, addressIn func(exec.Change) string) {
	updated := map[string]bool{}
	for _, change := range writer.Changes {
		if change.Action == exec.Update {
			updated[change.Address] = true
		}
	}
	unlisted := state.InstancesByAddress()
	for _, change := range writer.Changes {
		if !altersObject(change.Action) {
			continue
		}
		parts, _ := address.Split(change.Address)
		for _, instance := range unlisted[addressIn(change)] {
			object := instance.Object(change.Address)
			listed := recording.Change{
				Create:      recording.Create{Address: change.Address},
				Fingerprint: object.Fingerprint, Attributes: instance.AttributesFingerprint(), Deposed: object.Deposed,
			}
			isUpdated := updated[change.Address] && !object.Deposed
			w.list(writer, change.Address, isUpdated)
			if isUpdated {
				block := blockOf(change.Address, writer.Store.Module)
				listed.Create = writer.describe(block)
				listed.Actions = block.AfterUpdate
			}
			w.Header.Changes = append(w.Header.Changes, listed)
			asked := look{Prior: gateway.PriorOf(parts.Type, instance), deletes: !isUpdated}
			w.alterations = append(w.alterations, alteration{look: asked, hasAction: len(listed.Actions) > 0})
		}
		delete(unlisted, addressIn(change))
	}
	w.groupAlikeDeletes()
}

// groupAlikeDeletes numbers the sets of deletes whose requests cannot be told apart.
func (w *Watch) groupAlikeDeletes() {
	first := map[look]int{}
	for i, planned := range w.alterations {
		earlier, seen := first[planned.look]
		if !seen {
			first[planned.look] = i
		} else if planned.deletes {
			w.Header.Changes[earlier].Group = earlier + 1
			w.Header.Changes[i].Group = earlier + 1
		}
	}
}

// describe returns what Terraform adds to a provider's answer.
func (h headerWriter) describe(block Create) recording.Create {
	write, isKnown := h.saved.Writes[block.Address]
	described := recording.Create{
		Address: block.Address, Provider: write.Provider, Provisioned: block.Provisioned, ReplacesNothing: !write.Replaces,
		Origin: statefile.Origin{
			Sensitive:           write.Sensitive,
			Dependencies:        block.DependsOn,
			CreateBeforeDestroy: write.KeepsOld || !write.Replaces && block.CreateBeforeDestroy,
		},
	}
	switch {
	case block.Unknown:
		described.Obstacle = "its lifecycle block has a setting that only Terraform can store"
	case !isKnown:
		described.Obstacle = "its plan has parts that only Terraform can store"
	case h.keyed[block.Provider]:
		described.Obstacle = "its provider has for_each"
	case block.Triggers && h.saved.State == nil:
		// The first plan would update the object to put its sensitive paths right.
		described.Obstacle = "a replace_triggered_by names it, and its plan is encrypted"
	}
	return described
}
