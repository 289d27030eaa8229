package tfsafe

import (
	"context"
	"errors"
	"os"

	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// pushUnsavedInClear is pushUnsaved, also for a state that OpenTofu has encrypted
// and cannot push in that form. The file is in clear only during the attempt.
func (r *run) pushUnsavedInClear(ctx context.Context) error {
	path := r.path(unsavedFile)
	encrypted, _ := os.ReadFile(path) // there is seldom one
	if _, err := statefile.Parse(encrypted); !r.tofu() || !errors.Is(err, statefile.ErrNotPlain) {
		return r.pushUnsaved(ctx)
	}
	plain, decryptErr := r.decrypt(ctx, path)
	if err := r.steps(ctx, r.initialize, r.readState); err != nil {
		return err
	}
	if decryptErr != nil {
		r.notify(ctx, "the state that the backend refused cannot be decrypted: %v", decryptErr)
		return r.pushUnsaved(ctx)
	}
	if err := atomicfile.Write(path, plain, 0o600); err != nil {
		return err
	}
	err := r.pushUnsaved(ctx)
	if r.hasUnsavedState() {
		err = errors.Join(err, atomicfile.Write(path, encrypted, 0o600))
	}
	return err
}

// decrypt reads the file as a local backend, for which it leaves the copy set up.
func (r *run) decrypt(ctx context.Context, path string) ([]byte, error) {
	file, err := location.Resolve(location.Request{Type: "local", Settings: map[string]any{"path": path}})
	if err != nil {
		return nil, err
	}
	if err := r.initializeFor(ctx, file, nil); err != nil {
		return nil, err
	}
	return r.workdir.PullState(ctx)
}
