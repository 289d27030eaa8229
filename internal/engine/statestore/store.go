// Package statestore reads, writes, unlocks and deletes one state in one backend.
// What differs between kinds of backend is in their drivers.
package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// Stores opens the states that one working tree is used with. The tree is set up for
// one of them at a time, and a store switches it over when it needs to.
type Stores struct {
	Run    rundir.Runner
	Module *worktree.Module
	// Receipt returns the deployment's as it is now.
	Receipt func() ledger.Receipt
	// OnlyLook is set for a call that may delete nothing, not even an empty record that it has made itself.
	OnlyLook bool
	// Seen holds every state that has been read, for the secrets in it.
	Seen []*statefile.State

	active       *Store
	activeBeside *secondState
}

// Store is one state. It implements [guard.Store].
type Store struct {
	*Stores
	At *location.Location

	request location.Request
	// ownBlock holds the constants of the module's backend block, if that is used, and
	// computed is set if it has settings made from variables as well.
	ownBlock map[string]any
	computed bool
	workdir  *exec.Workdir
	driver   driver
	// workspaceSeen is set once the workspace is known to exist.
	workspaceSeen bool
	// unlisted is set if it exists although the backend's listing lacks it, and knownAbsent
	// if a direct read has borne that listing out.
	unlisted, knownAbsent bool
	latest                *statefile.State
	// readAhead is a state that has just been read, and is the answer to the next Read.
	readAhead *statefile.State
}

// Open decides which state a backend and workspace lead to. It runs nothing.
func (s *Stores) Open(ctx context.Context, config backend.Config, workspace string) (*Store, error) {
	request := location.Request{
		Type: config.Type, ID: s.Run.Inputs.Given.ID, Workspace: workspace, Env: s.Run.Inputs.Env,
		StateDir: s.Run.Dir.LocalStates(), OldS3: s.Run.Features.OldS3,
		NoS3SkipAccount: s.Run.Features.NoS3SkipAccount, NoS3SkipChecksum: s.Run.Features.NoS3SkipChecksum,
	}
	switch block := s.Module.Top().Backend; {
	case config.Type != "":
	case block != nil && s.Module.Name == "":
		constants, diagnostics := tfvalue.Constants(block.Body)
		request.Type, request.Block, request.Computed = block.Type, constants, diagnostics.HasErrors()
	case s.Run.Inputs.Config.LocalState:
		request.Type = "local"
	default:
		return nil, fault.Invalid.Errorf("the deployment has no backend: set Backend, or ask for state on this machine's disk with backend.Local")
	}
	typed := config
	typed.Type = request.Type
	var err error
	if request.Settings, err = inputs.BackendSettings(typed, s.Module.Files(), s.Run.Secrets); err != nil {
		return nil, err
	}
	if request.Type == "cloud" && config.Type == "" && len(request.Settings) > 0 {
		return nil, fault.Invalid.Errorf(`a cloud block takes no further settings: give all of them, with the backend type "cloud"`)
	}
	if request.Type == "cloud" && request.Block != nil && !request.Computed && location.LeavesWorkspaceOpen(request.Block) {
		request.Settings, request.Block = request.Block, nil // so that a block with the workspace's name is generated
	}
	store, err := s.openAnchored(request)
	if err != nil {
		return nil, err
	}
	store.noteIgnoredPath(ctx)
	if store.At.File != "" {
		if err := s.Run.Dir.Copy().LeaveOut(store.At.File); err != nil {
			return nil, err
		}
	}
	if locking := store.At.Capabilities().Locking; locking.Support == backend.No {
		s.Run.Report.Warnf(ctx, "The state is not locked", "%s, so two runs at once can damage it.", locking.Why)
	}
	if err := store.refuseSecondAdoption(); err != nil {
		return nil, err
	}
	return store, store.refuseStrayState(workspace)
}

func (s *Stores) open(request location.Request) (*Store, error) {
	at, err := location.Resolve(request)
	if err != nil {
		return nil, err
	}
	s.Run.Secrets.Add(at.Secrets...)
	store := &Store{Stores: s, At: at, request: request, ownBlock: request.Block, computed: request.Computed}
	store.driver = driverFor(store)
	store.workdir, err = s.Run.Workdir(s.Run.Root(), at.Tokens)
	return store, err
}

// evaluated returns the location with the settings that only OpenTofu can work out, once init has recorded them.
func (s *Store) evaluated() *location.Location {
	record, err := statefile.ReadBackend(filepath.Join(s.Run.DataDir(), secretfile.BackendRecord))
	if !s.computed || err != nil {
		return s.At
	}
	at, _ := location.Resolve(location.Request{Type: s.At.Type, Block: record.Config, Computed: true, Env: s.Run.Inputs.Env})
	return cmp.Or(at, s.At)
}

// Read implements [guard.Store].
func (s *Store) Read(ctx context.Context) (guard.State, error) {
	document := s.readAhead
	s.readAhead = nil
	var err error
	if document == nil {
		document, err = s.driver.read(ctx)
	}
	s.latest = cmp.Or(document, s.latest)
	return s.state(document), err
}

// ReadFile implements [guard.Store].
func (s *Store) ReadFile(ctx context.Context, path string) (guard.State, error) {
	document, err := s.decrypt(ctx, path)
	s.latest = cmp.Or(document, s.latest)
	return s.state(document), err
}

// Latest returns the last state that was found in the backend or in a rescued file, or nil.
// It has passed no check.
func (s *Store) Latest() *statefile.State { return s.latest }

// decrypt reads a state's file. OpenTofu decrypts one by using it as a local state.
func (s *Store) decrypt(ctx context.Context, path string) (*statefile.State, error) {
	file, err := s.openFile(path)
	if err != nil {
		return nil, err
	}
	return file.driver.read(ctx)
}

func (s *Store) openFile(path string) (*Store, error) {
	return s.open(location.Request{Type: "local", Settings: map[string]any{"path": path}})
}

// Parse implements [guard.Store].
func (s *Store) Parse(ctx context.Context, data []byte) (guard.State, error) {
	path := s.Run.Dir.Path(secretfile.ScratchState)
	defer os.Remove(path)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return s.state(nil), err
	}
	document, err := s.decrypt(ctx, path)
	return s.state(document), err
}

// With implements [guard.Store].
func (s *Store) With(state guard.State, edits statefile.Edits) (guard.State, error) {
	document, err := state.Document.With(edits)
	if err == nil && !edits.KeepObjects() {
		// The objects are in the form of the providers that made them, which may have been new.
		own := s.ownMark()
		document.Mark.Providers = own.Providers
		document.Mark.Applied = own.Applied
		if len(own.Settings) > 0 {
			document.Mark.Settings = own.Settings
		}
	}
	return s.state(document), err
}

// ownMark is the mark for a state that tfsafe writes in Terraform's place.
func (s *Store) ownMark() statefile.Mark {
	mark := s.Module.Mark()
	mark.Applied = ""
	if mark.Providers == nil {
		mark.Providers = s.Receipt().Providers
	}
	return mark
}

func (s *Store) state(document *statefile.State) guard.State {
	if document == nil {
		document = &statefile.State{}
	}
	s.Seen = append(s.Seen, document)
	s.Run.Secrets.AddMarked(func() []string { return document.Sensitive(s.Module.IsSecretOutput) })
	snapshot := ledger.SnapshotOf(document)
	snapshot.Backend = s.At.Identity
	snapshot.File = s.At.File
	snapshot.Shown = s.Run.Secrets.Address
	return guard.State{Snapshot: snapshot, Document: document}
}

// Push implements [guard.Store].
func (s *Store) Push(ctx context.Context, next, over guard.State) error {
	if err := s.driver.beforePush(ctx, next, over); err != nil {
		return err
	}
	return s.push(ctx, next)
}

func (s *Store) push(ctx context.Context, state guard.State) error {
	document := state.Document
	if document == nil {
		document = &statefile.State{}
	}
	mark := document.Mark
	if own := s.ownMark(); mark.Owner == "" && state.Owner == own.Owner {
		mark = own
	}
	mark.Owner = state.Owner
	data := document.Restamp(state.Lineage, state.Serial, mark)
	workdir, err := s.ForWriting(ctx)
	if err != nil {
		return err
	}
	file := s.Run.Dir.Path(secretfile.PushedState)
	defer os.Remove(file)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return err
	}
	return workdir.PushState(ctx, file)
}

// Forget drops resources or modules from the state.
func (s *Store) Forget(ctx context.Context, addresses ...string) error {
	workdir, err := s.ForWriting(ctx)
	if err != nil {
		return err
	}
	return workdir.RemoveFromState(ctx, s.backupFile(), addresses...)
}

// Rename gives a resource or module another address in the state.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	workdir, err := s.ForWriting(ctx)
	if err != nil {
		return err
	}
	return workdir.MoveInState(ctx, s.backupFile(), from, to)
}

// pull asks Terraform for the state of the selected workspace.
func (s *Store) pull(ctx context.Context) (*statefile.State, error) {
	data, err := s.workdir.PullState(ctx)
	if err != nil {
		return nil, s.driver.explain(ctx, s.At.Workspace, err)
	}
	return statefile.Parse(data)
}

// Delete removes the record of a state that is empty and not locked. It fails with
// [errors.ErrUnsupported] where the backend cannot.
func (s *Store) Delete(ctx context.Context) error { return s.driver.delete(ctx) }

// RequireEmpty is the error for purging a state that is not empty, or nil.
func RequireEmpty(state guard.State) error {
	if !state.Empty() {
		return fault.Invalid.Errorf("the state is not empty: destroy the deployment first")
	}
	return nil
}

// deletable looks at the state again, as a run may have ended since the first look.
// It reports whether there is a record to delete.
func (s *Store) deletable(ctx context.Context) (bool, error) {
	if err := s.checkLock(ctx); err != nil {
		return false, err
	}
	state, err := s.Read(ctx)
	if err == nil {
		err = RequireEmpty(state)
	}
	if err != nil {
		return false, err
	}
	return s.selectWorkspace(ctx)
}

var errComputedBackend = fmt.Errorf("the backend block uses variables, which only OpenTofu evaluates: %w", errors.ErrUnsupported)
