package statestore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/engine/report"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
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
	// The record holds the backend's credentials, and so does the stamp that seals it.
	record, sealed := filepath.Join(s.Run.DataDir(), secretfile.BackendRecord), filepath.Join(s.Run.DataDir(), secretfile.SealedBackendRecord)
	if s.computed || unseal(s.stamp(), sealed, record) != nil {
		_ = os.Remove(sealed)
		if err := s.runInit(ctx, options); err != nil {
			return s.driver.explain(ctx, location.DefaultWorkspace, err)
		}
		if !s.computed { // whose settings the stamp lacks
			_ = seal(s.stamp(), record, sealed) // without it, the next call runs init
		}
	}
	s.active = s
	return nil
}

func (s *Store) generate() (exec.InitOptions, error) {
	known := tfconfig.Requirements(s.Module.Tree)
	maps.Copy(known, s.Receipt.Providers)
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
		return options, s.Module.Generate("", nil)
	case s.At.Type == "cloud": // which is a block of its own, and takes no settings from init
		options.Backend = nil
		return options, s.Module.Generate(s.At.Type, s.At.Settings)
	default:
		return options, s.Module.Generate(s.At.Type, nil)
	}
}

// stamp is all that init reads, and what it writes beside the backend's record.
func (s *Store) stamp() string {
	parts := []string{s.Run.Binary.SHA256, s.At.Type, s.At.Identity, fmt.Sprintf("%#v %#v", s.At.Settings, s.ownBlock), tfconfig.Shape(s.Module.Tree)}
	for _, path := range []string{tfconfig.ManifestPath(s.Run.PlainDataDir()), tfconfig.ManifestPath(s.Run.DataDir()), filepath.Join(s.Run.Root(), lockFile)} {
		content, _ := os.ReadFile(path)
		parts = append(parts, string(content))
	}
	return fmt.Sprintf("%q", parts)
}

// lockFile in the working tree is never the module's own, which only the provider store reads.
const lockFile = ".terraform.lock.hcl"

func (s *Store) runInit(ctx context.Context, options exec.InitOptions) (err error) {
	defer s.Run.Report.Phase(ctx, report.PhaseInit)(&err)
	// Init fails on that file if it is damaged.
	_ = os.Remove(filepath.Join(s.Run.Root(), lockFile))
	// Init leaves the modules of this list where they are, and adds the local ones.
	if err := tfconfig.CopyManifest(s.Run.PlainDataDir(), s.Run.DataDir()); err != nil {
		return err
	}
	workdir, err := s.Run.InitWorkdir(s.At.Tokens)
	if err != nil {
		return err
	}
	defer s.Run.Dir.Copy().HideTests()()
	err = workdir.Init(ctx, options)
	// Two first inits on pg can collide over its schema, sequence, table and index.
	for tries := 0; tries < 4 && rundir.Means(err, wording.SetupRaced); tries++ {
		s.Run.Report.Notify(ctx, "another run was setting up the backend: trying again")
		err = workdir.Init(ctx, options)
	}
	return err
}
