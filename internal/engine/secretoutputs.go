package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// markSecretOutputs has the state's mark name the outputs that hold a secret of the inputs. A reader
// who is not given those inputs could not tell. The call's work stands if that fails.
func (c *Call) markSecretOutputs(ctx context.Context, store Store, outcome Outcome, applyErr error) Outcome {
	mayHaveStored := applyErr == nil || fault.Of(applyErr) == fault.Failed // Even an apply that fails can store outputs.
	if !mayHaveStored || outcome.State == nil || len(outcome.State.Outputs) == 0 {
		return outcome
	}
	secrets := c.Report.Secrets.Redactor(inputs.Declared)
	names := secretOutputs(outcome.State, secrets, outcome.PartlyApplied || c.Partial())
	if names == outcome.State.Mark.SecretOutputs {
		return outcome
	}
	if err := c.storeSecretOutputs(ctx, store, outcome.State, names); err != nil {
		c.Report.Warnf(ctx, "The state does not yet say which outputs hold a secret", "%v", err)
		return outcome
	}
	marked := *outcome.State
	marked.Mark.SecretOutputs = names
	outcome.State = &marked
	return outcome
}

// secretOutputs returns them as a mark has them. After a partial apply, an output may still hold a secret that was given earlier.
func secretOutputs(state *statefile.State, secrets redact.Redactor, isPartial bool) string {
	earlier := strings.Fields(state.Mark.SecretOutputs)
	var names []string
	for name, output := range state.Outputs {
		holdsSecret := isPartial && slices.Contains(earlier, name) || secrets.Holds(string(output.Value))
		if holdsSecret && !state.IsSensitive(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (c *Call) storeSecretOutputs(ctx context.Context, store Store, seen *statefile.State, names string) error {
	if err := store.RequireLock(); err != nil {
		return err
	}
	checked, err := c.check(ctx, store)
	if err != nil {
		return err
	}
	if checked.State().Serial != seen.Serial {
		return nil // The run that has written since knows its own secrets.
	}
	return c.Guard.Rewrite(ctx, checked, statefile.Edits{SecretOutputs: &names})
}
