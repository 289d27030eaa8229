package tfsafe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

var errStalePlan = errors.New("the state changed while a plan was made from it")

// checkState reads the state, and makes sure that it is this deployment's and that
// nothing is missing from it.
func (r *run) checkState(ctx context.Context) (err error) {
	defer r.phase(ctx, PhaseState)(&err)
	return r.steps(ctx, r.readJournal, r.readState, r.pushUnsavedInClear, r.checkContents)
}

func (r *run) checkContents(ctx context.Context) error {
	if err := r.steps(ctx, r.checkLineage, r.checkOwner); err != nil {
		return err
	}
	r.remember()
	err := r.checkCreates(ctx)
	return errors.Join(err, r.saveRecord())
}

func (r *run) readState(ctx context.Context) (err error) {
	r.state, err = r.fetchState(ctx)
	return err
}

func (r *run) fetchState(ctx context.Context) (*statefile.State, error) {
	if err := r.selectWorkspace(ctx); err != nil || r.workspaceMissing {
		return &statefile.State{}, err
	}
	if r.location.File != "" {
		if state, err := readLocalState(r.location.File); !errors.Is(err, statefile.ErrNotPlain) {
			return state, err
		}
	}
	data, err := r.workdir.PullState(ctx)
	if err != nil {
		return nil, err
	}
	return statefile.Parse(data)
}

// readLocalState saves a process. It tries again because Terraform writes in place.
func readLocalState(path string) (state *statefile.State, err error) {
	for range 5 {
		var data []byte
		if data, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.BackendUnreachable.Wrap(err)
		}
		if state, err = statefile.Parse(data); err == nil || errors.Is(err, statefile.ErrNotPlain) {
			return state, err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// selectWorkspace looks before it selects, as most backends create a workspace
// that is merely read.
func (r *run) selectWorkspace(ctx context.Context) error {
	name := r.location.Workspace
	if name != location.DefaultWorkspace && r.location.File != "" {
		_, err := os.Stat(filepath.Dir(r.location.File))
		if r.workspaceMissing = errors.Is(err, fs.ErrNotExist); r.workspaceMissing {
			return r.workdir.SelectWorkspace(location.DefaultWorkspace)
		}
	}
	if name != location.DefaultWorkspace && r.location.File == "" && !r.location.Hosted() && !r.workspaceSeen {
		if err := r.workdir.SelectWorkspace(location.DefaultWorkspace); err != nil {
			return err
		}
		names, err := r.workdir.Workspaces(ctx)
		if errors.Is(err, fault.NoWorkspaces) {
			return location.NoWorkspaces(r.location.Type, name)
		} else if err != nil {
			return err
		}
		r.workspaceSeen = slices.Contains(names, name)
		if r.workspaceMissing = !r.workspaceSeen; r.workspaceMissing {
			return nil
		}
	}
	return r.workdir.SelectWorkspace(name)
}

func (r *run) createWorkspace(ctx context.Context) error {
	if !r.workspaceMissing {
		return nil
	}
	var err error
	if r.location.File != "" { // Terraform would make it readable to all
		err = errors.Join(createPrivately(r.location.File), r.workdir.SelectWorkspace(r.location.Workspace))
	} else {
		err = r.workdir.CreateWorkspace(ctx, r.location.Workspace)
	}
	if err != nil {
		return err
	}
	r.workspaceMissing, r.workspaceSeen = false, true
	return nil
}

// confirmState closes the gap between the check and the plan, in which another
// deployment could have filled the state. Terraform guards the rest of the way.
func (r *run) confirmState(ctx context.Context) error {
	now, err := r.fetchState(ctx)
	if err == nil && !now.Same(r.state) {
		r.result.Plan = nil
		return errStalePlan
	}
	return err
}

// stateIsTheReceipts reports whether the state is the one last seen, or a successor.
func (r *run) stateIsTheReceipts() bool {
	return r.state.Lineage == r.receipt.Lineage && r.state.Serial >= r.receipt.Serial
}

func (r *run) backendChanged() bool {
	return r.receipt.Backend != "" && r.receipt.Backend != r.location.Identity
}

func (r *run) checkLineage(ctx context.Context) error {
	was, now := r.receipt, r.state
	if !was.Objects {
		return nil
	}
	if r.stateIsTheReceipts() {
		if _, moved := noteIn(now); r.backendChanged() && !moved {
			r.notify(ctx, "the backend's settings have changed, and lead to the same state")
		}
		return nil
	}
	incident := &IncidentError{
		Reason: string(fault.StateLost),
		Token:  "start-over-" + digest.Of(was.Owner, was.Lineage, strconv.FormatUint(was.Serial, 10), strconv.FormatUint(was.Epoch, 10)),
		remedy: "Restore it, or start over and give up what it tracked",
	}
	switch {
	case r.backendChanged():
		incident.Reason, incident.remedy = string(fault.BackendChanged), "Change it back, or move the state, or start over and give up what it tracks"
		incident.problem = "the backend or workspace has changed to one that does not hold this deployment's state"
	case now.Lineage == was.Lineage:
		incident.problem = fmt.Sprintf("the state has been rolled back from serial %d to %d", was.Serial, now.Serial)
	case now.Empty():
		incident.problem = fmt.Sprintf("the state (lineage %s, serial %d) is gone", was.Lineage, was.Serial)
	default:
		incident.problem = fmt.Sprintf("the state (lineage %s) has been replaced by another (lineage %s)", was.Lineage, now.Lineage)
	}
	if r.location.File != "" {
		incident.problem += ", at " + r.location.File
	}
	if err := r.raise(ctx, incident); err != nil {
		return err
	}
	r.receipt.Epoch++
	r.receipt.Objects, r.receipt.Serial = false, 0
	return nil
}

func (r *run) checkOwner(ctx context.Context) error {
	value := r.state.Text(generate.OwnerOutput)
	if value == "" || value == generate.OwnerValue(r.deployment.ID) {
		return nil
	}
	if _, moved := noteIn(r.state); moved {
		return r.raise(ctx, r.movedAway())
	}
	owner, err := url.PathUnescape(value)
	if err != nil {
		owner = value
	}
	return r.raise(ctx, &IncidentError{
		Reason: string(fault.StateOwned), Owner: owner,
		Token:   "take-over-" + digest.Of(r.receipt.Owner, value, r.state.Lineage, strconv.FormatUint(r.state.Serial, 10)),
		problem: fmt.Sprintf("the state belongs to the deployment %q", owner),
		remedy:  "Give this one a state of its own, as with {id} in the backend's settings, or take that state over",
	})
}

// remember puts the checked state into the receipt. An empty state does not
// displace a lineage, by which old receipts are still told from new ones.
func (r *run) remember() {
	r.receipt.Backend, r.receipt.Objects = r.location.Identity, r.state.HasObjects()
	if r.receipt.Objects || r.receipt.Lineage == "" || r.receipt.Lineage == r.state.Lineage {
		r.receipt.Lineage, r.receipt.Serial = r.state.Lineage, r.state.Serial
	}
}

// restoreOwner puts back the owner, which a destroy drops before the resources.
func (r *run) restoreOwner(ctx context.Context) error {
	if !r.state.HasObjects() || r.state.Text(generate.OwnerOutput) != "" {
		return nil
	}
	data, err := r.state.WithText(generate.OwnerOutput, generate.OwnerValue(r.deployment.ID))
	if err != nil {
		return err
	}
	return r.push(ctx, data)
}
