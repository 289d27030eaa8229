package tfsafe

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// locateState decides which state the deployment uses.
func (r *run) locateState(ctx context.Context) (err error) {
	d := r.deployment
	request := location.Request{
		Type: d.Backend.Type, Settings: maps.Clone(r.backendSettings), ID: d.ID, Workspace: d.Workspace, Env: r.env,
		Providers: slices.Collect(maps.Keys(tfconfig.Requirements(r.modules))),
		StateDir:  r.path("state"), OldS3: !r.atLeast("1.6"),
	}
	block := r.modules[0].Backend
	switch {
	case d.Backend.Type != "":
	case block != nil && d.ModuleName == "":
		request.Type = block.Type
		request.Block, request.Computed = constantSettings(block)
		r.computedBackend = request.Computed
	case r.config.LocalState:
		request.Type = "local"
	default:
		return fault.Invalid.Errorf("the deployment has no backend: set Backend, or ask for state on this machine's disk with backend.Local")
	}
	if request.Type == "cloud" && d.Backend.Type == "" && len(r.backendSettings) > 0 {
		return fault.Invalid.Errorf(`a cloud block takes no further settings: give all of them, with the backend type "cloud"`)
	}
	r.anchorOwnStatePath(ctx, &request)
	if r.location, err = location.Resolve(request); err != nil {
		return err
	}
	r.ownBlock = request.Block
	r.hide(r.location.Secrets...)
	if locking := r.location.Capabilities().Locking; locking.Support == backend.No {
		r.warn(ctx, Diagnostic{Warning: true, Summary: "The state is not locked", Detail: locking.Why + ", so two runs at once can damage it."})
	}
	if err := r.refuseStrayState(); err != nil {
		return err
	}
	return r.newWorkdir(r.location.Env)
}

func constantSettings(block *tfconfig.Backend) (settings map[string]any, computed bool) {
	settings, diags := tfvalue.Constants(block.Body)
	return settings, diags.HasErrors()
}

// initialize runs init, unless nothing that it depends on has changed.
func (r *run) initialize(ctx context.Context) error {
	return r.initializeFor(ctx, r.location, r.ownBlock)
}

// initializeFor uses the module's backend block if ownBlock is not nil.
func (r *run) initializeFor(ctx context.Context, at *location.Location, ownBlock map[string]any) (err error) {
	options := exec.InitOptions{Backend: at.Settings, Variables: r.atLeast("1.15"), Overridden: r.knownProviders()}
	if at.Hosted() && at.Workspace != location.DefaultWorkspace {
		options.Workspace = at.Workspace
	}
	switch {
	case ownBlock != nil:
		err = r.generate("", nil)
	case at.Type == "cloud":
		err, options.Backend = r.generate(at.Type, at.Settings), nil
	default:
		err = r.generate(at.Type, nil)
	}
	if err != nil {
		return err
	}

	stampFile := filepath.Join(r.copy.Root(), ".terraform", "tfsafe-init")
	stamp := digest.Of(r.binary.SHA256, at.Type, at.Identity, fmt.Sprintf("%#v %#v", at.Settings, ownBlock), tfconfig.Shape(r.modules))
	if done, _ := os.ReadFile(stampFile); string(done) == stamp && !r.computedBackend {
		return nil
	}
	defer r.phase(ctx, PhaseInit)(&err)
	_ = os.Remove(stampFile)
	r.copy.Touch()
	err = r.workdir.Init(ctx, options)
	// Two first inits on pg can collide over its schema, sequence, table and index.
	for tries := 0; tries < 4 && means(err, wording.SetupRaced); tries++ {
		r.notify(ctx, "another run was setting up the backend: trying again")
		err = r.workdir.Init(ctx, options)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(stampFile, []byte(stamp), 0o600)
}

func (r *run) knownProviders() []string {
	known := tfconfig.Requirements(r.modules)
	maps.Copy(known, r.receipt.Providers)
	return slices.AppendSeq([]string{}, maps.Keys(known))
}

// useScratchState lets Observe plan for a workspace that does not exist, which a
// plan against the real backend would create.
func (r *run) useScratchState(ctx context.Context) error {
	scratch, err := location.Resolve(location.Request{Type: "local", Workspace: r.location.Workspace, StateDir: r.path("scratch")})
	if err != nil {
		return err
	}
	if err := r.initializeFor(ctx, scratch, nil); err != nil {
		return err
	}
	return r.workdir.SelectWorkspace(scratch.Workspace)
}
