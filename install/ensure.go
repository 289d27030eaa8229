package install

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// call is one use of an Installer.
type call struct {
	*Installer
	// checkOnly forbids writing and downloading.
	checkOnly bool
	depth     pkgstore.Depth
	// hold, if set, gets each package that the call returns.
	hold *Hold
	// changed records that the call stored or repaired something.
	changed bool
}

// job is a package that a call needs.
type job struct {
	subject
	entry   *pkgstore.Entry
	corrupt fault.Reason
	// accept may refuse an intact package.
	accept func(*pkgstore.Marker) error
	// obtainable, if set, rules out a fill before anything is written.
	obtainable func() error
	// fill publishes the package. It gets the stored one, if that is intact.
	fill func(ctx context.Context, w *pkgstore.Writer, stored *pkgstore.Marker) error
}

// errUnwritable is in the error for a store that this process cannot change.
var errUnwritable = errors.New("this process cannot write to the store")

// unwritable tells the store's refusal from a source's, which has a reason.
func unwritable(err error) bool { return fault.Of(err) == fault.Failed && pkgstore.ReadOnly(err) }

// ensure returns the marker of a package that is intact and acceptable, and
// held if the call holds.
func (c *call) ensure(ctx context.Context, j job) (*pkgstore.Marker, error) {
	for {
		marker, err := c.ready(ctx, j)
		if err != nil {
			return nil, c.explain(ctx, j, err)
		}
		if c.checkOnly {
			return marker, nil
		}
		j.entry.Restamp()
		j.entry.NoteUse()
		if c.hold == nil {
			return marker, nil
		}
		if err := c.hold.add(ctx, j.entry); err != nil {
			return nil, c.explain(ctx, j, err)
		}
		// Prune may have come just before the hold. It cannot come again.
		if _, err := j.entry.Inspect(ctx, pkgstore.Changed); !errors.Is(err, pkgstore.ErrAbsent) {
			return marker, nil
		}
	}
}

// ready checks, locks, checks again, and only then fills.
func (c *call) ready(ctx context.Context, j job) (*pkgstore.Marker, error) {
	marker, problem := j.inspect(ctx, c.depth)
	if problem == nil || c.checkOnly || !fixable(marker, problem) {
		return marker, problem
	}
	if errors.Is(problem, pkgstore.ErrAbsent) && j.obtainable != nil && !j.entry.Busy() {
		if err := j.obtainable(); err != nil {
			// Another process may have finished in between.
			if marker, problem = j.inspect(ctx, pkgstore.Changed); problem == nil {
				return marker, nil
			}
			return nil, j.unrepaired(err)
		}
	}
	w, err := c.lock(ctx, j.entry)
	if err == nil {
		defer w.Unlock()
		marker, err = c.restore(ctx, j, w)
	}
	if unwritable(err) {
		if errors.Is(problem, pkgstore.ErrAbsent) {
			problem = j.absent()
		}
		return nil, fmt.Errorf("%w; and %w (%w): run tfsafe install where it can be written", problem, errUnwritable, err)
	}
	return marker, err
}

func (c *call) lock(ctx context.Context, entry *pkgstore.Entry) (*pkgstore.Writer, error) {
	if strings.HasPrefix(entry.Dir, c.privateStores()) {
		if err := c.makePrivateStores(); err != nil {
			return nil, err
		}
	}
	return entry.Lock(ctx)
}

func (c *call) restore(ctx context.Context, j job, w *pkgstore.Writer) (*pkgstore.Marker, error) {
	marker, problem := j.inspect(ctx, pkgstore.Changed)
	damage, damaged := errors.AsType[*pkgstore.DamageError](problem)
	c.changed = true // by this call or, if all is well now, by another
	if problem == nil || !fixable(marker, problem) {
		return marker, problem
	}
	if damaged && damage.OnlyMode && w.RestoreMode(damage) == nil {
		j.emit(ctx, Repairing, "%v; setting it", damage)
		return j.inspect(ctx, pkgstore.Changed)
	}
	if damaged {
		if err := w.Quarantine(damage.Error()); err != nil {
			return nil, err
		}
		j.emit(ctx, Repairing, "%v; it is quarantined, and will be fetched again", damage)
	}
	// Anyone can take the lock. This shows, before any request, who can write.
	_, err := w.Stage()
	if err == nil {
		err = j.fill(ctx, w, marker)
	}
	if pkgstore.Full(err) && w.DropQuarantined() {
		j.emit(ctx, Fallback, "the disk is full, so the quarantined copy is deleted")
		err = j.fill(ctx, w, marker)
	}
	if err != nil {
		return nil, j.unrepaired(err)
	}
	return j.inspect(ctx, pkgstore.Changed)
}

// inspect returns a marker beside the error if the package is intact but refused.
func (j job) inspect(ctx context.Context, depth pkgstore.Depth) (*pkgstore.Marker, error) {
	marker, err := j.entry.Inspect(ctx, depth)
	if err == nil && j.accept != nil {
		err = j.accept(marker)
	}
	return marker, err
}

func fixable(marker *pkgstore.Marker, problem error) bool {
	_, damaged := errors.AsType[*pkgstore.DamageError](problem)
	return marker != nil || damaged || errors.Is(problem, pkgstore.ErrAbsent)
}

func (j job) absent() error {
	return j.unrepaired(fault.NotReady.Errorf("it is not installed in %s", j.entry.Dir))
}

// unrepaired keeps earlier damage in the story for as long as nothing replaces it.
func (j job) unrepaired(err error) error {
	damage := j.entry.LastDamage()
	if damage == "" || unwritable(err) {
		return err
	}
	reason := fault.Of(err)
	if reason == fault.NotReady {
		reason = j.corrupt
	}
	return reason.Errorf("the stored copy was quarantined because %s; %w", damage, err)
}

// explain gives an error its subject, and a reason if it has none.
func (c *call) explain(ctx context.Context, j job, err error) error {
	if errors.Is(err, pkgstore.ErrAbsent) {
		err = fmt.Errorf("%w: run tfsafe install", j.absent())
	}
	_, damaged := errors.AsType[*pkgstore.DamageError](err)
	switch reason := fault.Of(err); {
	case ctx.Err() != nil:
		return fault.Canceled.Errorf("%s: %w", j, ctx.Err())
	case reason != fault.Failed:
		return fmt.Errorf("%s: %w", j, err)
	case damaged:
		return j.corrupt.Errorf("%s: %w", j, err)
	case pkgstore.Full(err):
		return fault.NotReady.Errorf("%s cannot be stored: %w; make room, perhaps with tfsafe prune", j, err)
	default:
		return fault.NotReady.Errorf("%s cannot be stored or read: %w", j, err)
	}
}
