package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const unsavedFile = "unsaved.tfstate"

// readJournal learns what the last apply did, whether this call made it or one
// whose host died. It narrows the receipt's creates to those that began.
func (r *run) readJournal(context.Context) error {
	journal, err := r.workdir.Journal()
	if err != nil {
		return err
	}
	rescued, err := r.rescueState(journal.PrintedState)
	if err != nil {
		return err
	}
	if r.record.Journal == nil {
		return nil
	}
	// After a power cut the journal may lack its last lines.
	complete := journal.Ended || r.applied || r.record.Journal.Boot != "" && r.record.Journal.Boot == bootID()
	if r.record.Journal.Run == r.receipt.Run && complete {
		inRescued := r.fingerprints(rescued)
		created, doubtful := setOf(journal.Created), setOf(journal.Doubtful)
		for address, before := range r.receipt.Creates {
			switch {
			case created[address] && journal.Ended && (!journal.Unsaved || inRescued[address] == before):
				r.receipt.Creates[address] = "" // a replacement may keep its ID
			case created[address], doubtful[address], isNew(inRescued[address], before):
			default:
				delete(r.receipt.Creates, address)
			}
		}
		r.receipt.Unsaved = journal.Unsaved
	}
	r.record.Journal, r.record.StackTrace = nil, journal.StackTrace
	if err := r.saveRecord(); err != nil {
		return err
	}
	r.workdir.DiscardJournal()
	return nil
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

func isNew(fingerprint, before string) bool { return fingerprint != "" && fingerprint != before }

// fingerprints is keyed by addresses as plans show them, with secrets hidden.
func (r *run) fingerprints(state *statefile.State) map[string]string {
	prints := map[string]string{}
	for address, fingerprint := range state.Fingerprints() {
		prints[r.keys.Address(address)] = fingerprint
	}
	return prints
}

// rescueState moves a state that the backend refused out of Terraform's reach, as
// it would ignore the file at the next apply and overwrite it at the next failure.
func (r *run) rescueState(printed []byte) (*statefile.State, error) {
	errored := filepath.Join(r.copy.Root(), "errored.tfstate")
	var err error
	if info, statErr := os.Stat(errored); len(printed) > 0 {
		if err = atomicfile.Write(r.path(unsavedFile), printed, 0o600); err == nil {
			_ = os.Remove(errored) // a part at most
		}
	} else if statErr == nil && info.Mode().IsRegular() && info.Size() > 0 {
		err = errors.Join(os.Chmod(errored, 0o600), os.Rename(errored, r.path(unsavedFile)))
	}
	if err != nil {
		return nil, fault.StateNotSaved.Errorf("the only current state is in %s, and cannot be put aside; keep that directory and free some disk: %w", r.dir, err)
	}
	if state, err := readLocalState(r.path(unsavedFile)); err == nil {
		return state, nil
	}
	return &statefile.State{}, nil
}

func (r *run) hasUnsavedState() bool {
	_, err := os.Stat(r.path(unsavedFile))
	return err == nil
}

func (r *run) notSaved(cause error) *IncidentError {
	return &IncidentError{
		Reason: string(fault.StateNotSaved), Path: r.path(unsavedFile), cause: cause,
		Token:   "give-up-" + digest.Of(r.receipt.Owner, r.receipt.Run),
		problem: "the backend has not taken the state, which is kept in " + r.path(unsavedFile),
		remedy:  "Mend the backend and call again to store it, or give that state up",
	}
}

// pushUnsaved stores a rescued state before anything is planned without it.
func (r *run) pushUnsaved(ctx context.Context) error {
	if !r.hasUnsavedState() {
		return nil
	}
	if r.record.Unsettled != r.receipt.Run {
		return r.setUnsavedAside(ctx, "the deployment has since gone on elsewhere")
	}
	if r.backendChanged() && !r.stateIsTheReceipts() {
		if err := r.checkLineage(ctx); err != nil {
			return err
		}
	}
	err := r.createWorkspace(ctx)
	if err == nil {
		err = r.workdir.PushState(ctx, r.path(unsavedFile))
	}
	if errors.Is(err, fault.StateLocked) { // often by the very apply whose state this is
		return fmt.Errorf("the only current state, kept in %s, cannot be stored yet: %w", r.path(unsavedFile), err)
	}
	if err != nil && ctx.Err() == nil {
		if err := r.raise(ctx, r.notSaved(err)); err != nil {
			return err
		}
		return r.setUnsavedAside(ctx, "it was given up")
	}
	if err != nil {
		return err
	}
	r.notify(ctx, "stored the state that the backend had refused")
	r.receipt.Unsaved = false
	return errors.Join(os.Remove(r.path(unsavedFile)), r.readState(ctx))
}

func (r *run) setUnsavedAside(ctx context.Context, why string) error {
	aside := r.path("abandoned-" + newToken() + ".tfstate")
	r.notify(ctx, "not storing the state that the backend once refused, since %s; it is kept in %s", why, aside)
	return os.Rename(r.path(unsavedFile), aside)
}

// checkCreates settles the last apply, unless it may have made an object that the
// state does not have.
func (r *run) checkCreates(ctx context.Context) error {
	if r.receipt.Run == "" {
		return nil
	}
	inState := r.fingerprints(r.state)
	var missing []string
	for address, before := range r.receipt.Creates {
		if isNew(inState[address], before) {
			delete(r.receipt.Creates, address)
		} else {
			missing = append(missing, address)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		if err := r.raise(ctx, r.outcomeUnknown(missing)); err != nil {
			return err
		}
	} else if r.receipt.Unsaved {
		r.notify(ctx, "the last apply's state was not stored, but lacks no object: the plan will catch up with it")
	}
	r.receipt.Run, r.receipt.Creates, r.receipt.Unsaved, r.record.StackTrace = "", nil, false, ""
	return nil
}

func (r *run) outcomeUnknown(addresses []string) *IncidentError {
	incident := &IncidentError{
		Reason: string(fault.OutcomeUnknown), Addresses: addresses, StackTrace: r.record.StackTrace,
		Token:   "unknown-" + r.receipt.Run,
		problem: "an apply may have created " + someOf(addresses) + " without the state getting to know",
		remedy:  "Look for those objects, import or delete any that exist, then go on",
	}
	if r.receipt.Unsaved {
		incident.problem += " (the backend refused that state; the machine that ran the apply may still have it)"
	}
	return incident
}
