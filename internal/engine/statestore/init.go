package statestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Init sets the working tree up for this state. Every method does so when it has to:
// this is for doing it early.
func (s *Store) Init(ctx context.Context) error {
	if later, err := s.driver.awaitsCreation(ctx); later || err != nil {
		return err
	}
	err := s.activate(ctx)
	if errors.Is(err, statefile.ErrDamaged) { // The state's check either repairs that or reports it.
		return nil
	}
	if err != nil && s.At.File != "" {
		// Init fails on a torn file. The state's check either repairs that or reports it.
		if _, readErr := readFile(s.At.File); errors.Is(readErr, statefile.ErrDamaged) {
			return nil
		}
	}
	return err
}

// activate runs init, unless nothing that it depends on or has written has changed.
func (s *Store) activate(ctx context.Context) error {
	if s.active == s {
		return nil
	}
	s.active = nil
	if err := s.driver.beforeInit(ctx); err != nil {
		return err
	}
	options, err := s.generate()
	if err := errors.Join(err, s.Run.UseTokens(s.At.Tokens)); err != nil {
		return err
	}
	stamp := s.stamp()
	if s.computed { // No stamp has the settings that variables give.
		stamp = rand.Text()
	}
	if err := initUnlessSealed(s.Run.DataDir(), stamp, func() error { return s.runInit(ctx, options) }); err != nil {
		return s.driver.explain(ctx, location.DefaultWorkspace, err)
	}
	if err := s.Module.ListModules(false); err != nil {
		return err
	}
	s.active = s
	return nil
}

// initUnlessSealed gives a data directory its record of the backend. That holds the backend's
// credentials, and so does the stamp that seals it between calls.
func initUnlessSealed(dataDir, stamp string, runInit func() error) error {
	record := filepath.Join(dataDir, secretfile.BackendRecord)
	sealed := filepath.Join(dataDir, secretfile.SealedBackendRecord)
	if unseal(stamp, sealed, record) == nil {
		return nil
	}
	_ = os.Remove(sealed)
	if err := runInit(); err != nil {
		return err
	}
	_ = seal(stamp, record, sealed) // Without it, the next call runs init.
	return nil
}

func (s *Store) generate() (exec.InitOptions, error) {
	known := tfconfig.Requirements(s.Module.Tree)
	maps.Copy(known, s.Receipt().Providers)
	options := exec.InitOptions{Backend: s.At.Settings, Overridden: slices.AppendSeq([]string{}, maps.Keys(known))}
	if s.At.Hosted() && s.At.Workspace != location.DefaultWorkspace {
		options.Workspace = s.At.Workspace
	}
	switch {
	case s.ownBlock != nil:
		// Once it is given settings, init checks those, and passes over a mistyped one in the block.
		if len(options.Backend) > 0 && !s.At.Hosted() {
			options.Backend = maps.Clone(s.ownBlock)
			maps.Copy(options.Backend, s.At.Settings)
		}
		return options, s.Module.Generate(worktree.Backend{Hosted: s.At.Hosted()})
	case s.At.Type == "cloud": // which is a block of its own, and takes no settings from init
		options.Backend = nil
		return options, s.Module.Generate(worktree.Backend{Type: s.At.Type, Block: s.At.Settings, Hosted: true})
	default:
		return options, s.Module.Generate(worktree.Backend{Type: s.At.Type, Hosted: s.At.Hosted()})
	}
}

// stamp is all that init reads.
func (s *Store) stamp() string {
	return fmt.Sprintf("%q %q %q %#v %#v %q", s.Run.Binary.SHA256, s.At.Type, s.At.Identity, s.At.Settings, s.ownBlock, tfconfig.Shape(s.Module.Tree))
}

func (s *Store) runInit(ctx context.Context, options exec.InitOptions) (err error) {
	defer s.Run.Report.Phase(ctx, report.PhaseInit)(&err)
	dir := s.Run.Root()
	elsewhere := s.hasLocalStates()
	if elsewhere {
		if dir, err = s.standInForInit(); err != nil {
			return err
		}
	}
	// Init leaves the modules of this list where they are.
	if err := s.Module.ListModules(elsewhere); err != nil {
		return err
	}
	workdir, err := s.Run.Workdir(dir, s.At.Tokens)
	if err != nil {
		return err
	}
	defer s.Run.Dir.HideTests()()
	return s.initDespiteRaces(ctx, workdir, options)
}

// initDespiteRaces tries again, since two first inits on pg can collide over its schema, sequence, table and index.
func (s *Store) initDespiteRaces(ctx context.Context, workdir *exec.Workdir, options exec.InitOptions) error {
	err := workdir.Init(ctx, options)
	for tries := 0; tries < 4 && rundir.Means(err, wording.SetupRaced); tries++ {
		s.Run.Report.Notify(ctx, "another run was setting up the backend: trying again")
		err = workdir.Init(ctx, options)
	}
	return err
}
