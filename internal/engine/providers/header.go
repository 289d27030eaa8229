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
}

// fillHeader takes the providers that are behind a gateway that records.
func (w *Watch) fillHeader(a Apply, saved planfile.Saved, recorded map[string]bool) {
	writer := headerWriter{a, saved, tfconfig.KeyedProviders(a.Store.Module.Tree)}
	for _, create := range a.Creates {
		if recorded[create.Provider] {
			w.creates = append(w.creates, create)
			described := writer.describe(create)
			if len(create.AfterCreate) > 0 {
				described.Obstacle = strings.Join(create.AfterCreate, " and ") + " may not have run after it, and an import runs no action"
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
			listed := recording.Change{Create: recording.Create{Address: change.Address}, Fingerprint: object.Fingerprint, Deposed: object.Deposed}
			if updated[change.Address] && !object.Deposed {
				block := blockOf(change.Address, writer.Store.Module)
				listed.Create = writer.describe(block)
				listed.Actions = block.AfterUpdate
			}
			w.Header.Changes = append(w.Header.Changes, listed)
			w.priors = append(w.priors, gateway.PriorOf(parts.Type, instance))
		}
		delete(unlisted, addressIn(change))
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
