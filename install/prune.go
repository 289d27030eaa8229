package install

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// PruneOptions says what Prune removes. The zero value removes everything that
// is not held at this moment.
type PruneOptions struct {
	// UnusedFor spares what was installed or used more recently. A process that
	// does not own the store, or has it read-only, cannot record its use.
	UnusedFor time.Duration
	// DryRun only lists.
	DryRun bool
}

// Pruned is a binary or provider that Prune removed.
type Pruned struct {
	// Name is a Product, or a provider's source address.
	Name    string
	Version string
	Dir     string
	Bytes   int64
}

// Prune removes unused binaries and providers from dir, along with quarantined
// files and what killed installers left. It never waits for, or removes,
// anything under a Hold. What it did remove is returned even beside an error.
func Prune(ctx context.Context, dir string, opts PruneOptions) ([]Pruned, error) {
	if dir == "" || opts.UnusedFor < 0 {
		return nil, fault.Invalid.Errorf("pruning needs a directory, and an age that is not negative")
	}
	cutoff := time.Now().Add(-opts.UnusedFor)
	var pruned []Pruned
	var err error
	for _, dir := range storeDirs(dir) {
		// A binary's name is its product; a provider's is host, namespace and type.
		binaries, binariesErr := pkgstore.Open(filepath.Join(dir, binariesDir)).Prune(ctx, 1, cutoff, opts.DryRun)
		providers, providersErr := pkgstore.Open(filepath.Join(dir, providersDir)).Prune(ctx, 3, cutoff, opts.DryRun)
		for _, p := range append(binaries, providers...) {
			pruned = append(pruned, Pruned{Name: p.Name, Version: p.Version, Dir: p.Dir, Bytes: p.Size})
		}
		err = errors.Join(err, binariesErr, providersErr)
	}
	return pruned, fault.Of(err).Wrap(err)
}
