package statestore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/terraform/generate"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// receiptOutput holds the receipt in the state that stands beside the real one.
const receiptOutput = "tfsafe_receipt"

// Beside implements [guard.Store].
func (s *Store) Beside(ctx context.Context) (guard.Beside, error) { return s.driver.beside(ctx) }

// noPlace is the error for a place that cannot be used, whatever the reason of its cause.
func noPlace(format string, args ...any) error {
	return fmt.Errorf("%w: %s", guard.ErrNoPlace, fmt.Sprintf(format, args...))
}

// receiptDocument is a state whose only content is a receipt, since that is all that a backend stores.
type receiptDocument struct{ last *statefile.State }

// read returns the receipt in what the place holds. Anything else must not be overwritten.
func (d *receiptDocument) read(data []byte) (string, error) {
	state, err := statefile.Parse(data)
	if err == nil {
		receipt := state.Text(receiptOutput)
		delete(state.Outputs, receiptOutput)
		if len(state.Outputs)+len(state.Resources) == 0 && state.Mark.Owner == "" {
			d.last = state
			return receipt, nil
		}
	}
	return "", noPlace("its place, whose name ends in tfsafe, holds something else, or is the state itself")
}

// next returns the successor of what was last read. GitLab takes no serial twice.
func (d *receiptDocument) next(receipt string) []byte {
	state := &statefile.State{}
	if receipt != "" {
		state = statefile.OfText(receiptOutput, receipt)
	}
	if d.last.Lineage == "" {
		d.last.Lineage = rand.Text()
	} else {
		d.last.Serial++
	}
	return state.Restamp(d.last.Lineage, d.last.Serial, statefile.Mark{})
}

// beside reaches a second state through Terraform. Where reading that would create it, a call that
// is to create nothing goes by the state's mark to tell whether it is there.
func (d genericDriver) beside(ctx context.Context) (guard.Beside, error) {
	mayCreate := !d.OnlyLook && d.Run.Inputs.Given.KeepsReceiptBeside()
	if !mayCreate && d.At.ReadingCreates() {
		document, err := d.driver.read(ctx)
		if err != nil {
			return guard.Beside{}, nil //nolint:nilerr // The check of the state meets the same error, and may repair it.
		}
		d.readAhead = cmp.Or(document, &statefile.State{})
		if !d.readAhead.Mark.Beside {
			return guard.Beside{}, nil
		}
	}
	settings, err := d.allSettings(ctx)
	if err != nil {
		return guard.Beside{}, err
	}
	place, exists := d.evaluated().Beside(d.At.Workspace)
	if !exists {
		return guard.Beside{}, noPlace("tfsafe knows no such place in a %s backend", d.At.Type)
	}
	maps.Copy(settings, place.Settings)
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	return guard.Beside{Receipt: &secondState{store: d.Store, settings: settings, needs: place.Needs}, ReadOnly: d.OnlyLook}, nil
}

// allSettings returns the backend's settings, with those of the module's block, for commands that
// run in another directory. So a file that they name in the module gets its absolute path.
func (s *Store) allSettings(ctx context.Context) (map[string]any, error) {
	settings := map[string]any{}
	maps.Copy(settings, s.ownBlock)
	maps.Copy(settings, s.At.Settings)
	if s.computed {
		if err := s.activate(ctx); err != nil {
			return nil, err
		}
		record, err := statefile.ReadBackend(filepath.Join(s.Run.DataDir(), secretfile.BackendRecord))
		if err != nil {
			return nil, fmt.Errorf("reading the backend's settings as init has recorded them: %w", err)
		}
		settings = record.Config
	}
	for name, value := range settings {
		if fileSetting.MatchString(name) {
			settings[name] = s.withAbsolutePaths(value)
		}
	}
	return settings, nil
}

// fileSetting matches the settings that can name a file. Consul's path is none.
var fileSetting = regexp.MustCompile(`_(files?|paths?|bundle)$|^(credentials|encryption_key)$`)

func (s *Store) withAbsolutePaths(value any) any {
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = s.withAbsolutePaths(item)
		}
		return items
	case string:
		path := filepath.Join(s.Run.Root(), v)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !filepath.IsAbs(v) {
			return path
		}
	}
	return value
}

// secondState keeps the receipt through Terraform's pull and push, in a module of its own.
type secondState struct {
	store    *Store
	settings map[string]any
	needs    string
	receiptDocument
}

// Get implements [guard.ReceiptPlace].
func (p *secondState) Get(ctx context.Context) (string, error) {
	var data []byte
	err := p.run(ctx, func(workdir *exec.Workdir) (err error) {
		data, err = workdir.PullState(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	return p.read(data)
}

// Put implements [guard.ReceiptPlace]. It follows a Get.
func (p *secondState) Put(ctx context.Context, receipt string) error {
	file := p.store.Run.Dir.Path(secretfile.PushedState)
	defer os.Remove(file)
	if err := os.WriteFile(file, p.next(receipt), 0o600); err != nil {
		return err
	}
	return p.run(ctx, func(workdir *exec.Workdir) error { return workdir.OverwriteState(ctx, file) })
}

// Delete implements [guard.ReceiptPlace]. Terraform deletes no default workspace.
func (p *secondState) Delete(ctx context.Context) error {
	if receipt, err := p.Get(ctx); err != nil || receipt == "" {
		return err
	}
	return p.Put(ctx, "")
}

// run gives a command the initialised directory. Some backends lock a state as they first read it, and
// a kill can leave that lock. It guards nothing, so it is freed.
func (p *secondState) run(ctx context.Context, command func(*exec.Workdir) error) error {
	workdir, err := p.store.Run.BesideWorkdir(p.store.At.Tokens)
	if err != nil {
		return err
	}
	attempt := func() error {
		if err := p.init(ctx, workdir); err != nil {
			return err
		}
		return command(workdir)
	}
	err = attempt()
	if lock, held := errors.AsType[*exec.LockError](err); held {
		_ = workdir.ForceUnlock(ctx, lock.ID) // The second attempt tells whether that has worked.
		err = attempt()
	}
	switch {
	case err == nil, ctx.Err() != nil:
		return err
	case rundir.Means(err, wording.Denied):
		return noPlace("the login needs %s", p.needs)
	default:
		return fault.BackendUnreachable.Errorf("reaching the receipt beside the state, which needs %s: %s", p.needs, err.Error())
	}
}

func (p *secondState) init(ctx context.Context, workdir *exec.Workdir) error {
	s := p.store
	if s.activeBeside == p {
		return nil
	}
	s.activeBeside = nil
	dir := s.Run.Dir.Path(secretfile.BesideDir)
	if err := generate.WriteBackend(dir, s.At.Type); err != nil {
		return err
	}
	stamp := fmt.Sprintf("%q %q %#v", s.Run.Binary.SHA256, s.At.Type, p.settings)
	err := initUnlessSealed(filepath.Join(dir, secretfile.DataDir), stamp, func() error {
		return s.initDespiteRaces(ctx, workdir, exec.InitOptions{Backend: p.settings})
	})
	if err == nil {
		s.activeBeside = p
	}
	return err
}
