package statestore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/secretfile"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Init sets the working tree up for this state. Every method does so when it has to:
// this is for doing it early.
func (s *Store) Init(ctx context.Context) error {
	err := s.activate(ctx)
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
	options, err := s.generate()
	if err != nil {
		return err
	}
	stampFile := filepath.Join(s.Run.Root(), ".terraform", "tfsafe-init")
	if done, _ := os.ReadFile(stampFile); string(done) != s.stamp() || s.computed {
		_ = os.Remove(stampFile)
		if err := s.runInit(ctx, options); err != nil {
			return err
		}
		if err := os.WriteFile(stampFile, []byte(s.stamp()), 0o600); err != nil {
			return err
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
		return options, s.Module.Generate("", nil)
	case s.At.Type == "cloud": // which is a block of its own, and takes no settings from init
		options.Backend = nil
		return options, s.Module.Generate(s.At.Type, s.At.Settings)
	default:
		return options, s.Module.Generate(s.At.Type, nil)
	}
}

// stamp is a digest of what init reads, and of what it writes.
func (s *Store) stamp() string {
	parts := []string{s.Run.Binary.SHA256, s.At.Type, s.At.Identity, fmt.Sprintf("%#v %#v", s.At.Settings, s.ownBlock), tfconfig.Shape(s.Module.Tree)}
	for _, name := range []string{".terraform/" + secretfile.BackendRecord, ".terraform/modules/modules.json", lockFile} {
		written, _ := os.ReadFile(filepath.Join(s.Run.Root(), name))
		parts = append(parts, string(written))
	}
	return digest.Of(parts...)
}

// lockFile in the working tree is never the module's own, which only the provider store reads.
const lockFile = ".terraform.lock.hcl"

func (s *Store) runInit(ctx context.Context, options exec.InitOptions) (err error) {
	defer s.Run.Report.Initializing(ctx)(&err)
	s.Run.Dir.Copy().Touch()
	// Init fails on either file if it is damaged.
	_ = os.Remove(filepath.Join(s.Run.Root(), lockFile))
	if err := tfconfig.Forget(s.Run.Root(), nil); err != nil {
		return err
	}
	err = s.workdir.Init(ctx, options)
	// Two first inits on pg can collide over its schema, sequence, table and index.
	for tries := 0; tries < 4 && engine.Means(err, wording.SetupRaced); tries++ {
		s.Run.Report.Notify(ctx, "another run was setting up the backend: trying again")
		err = s.workdir.Init(ctx, options)
	}
	return err
}
