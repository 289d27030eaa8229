package rundir

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// laidInFile names the caller's directory while secret files lie in it.
const laidInFile = "secret-files-in"

// LaySecretFiles puts the caller's below the module's directory until Close.
func (d *Dir) LaySecretFiles(module string, files map[string][]byte) error {
	if len(files) == 0 {
		return nil
	}
	if d.InPlace() {
		if err := atomicfile.Write(d.Path(laidInFile), []byte(d.Root()), 0o600); err != nil {
			return err
		}
		return secretfile.LaidInPlace(d.Root()).Write(".", files)
	}
	private, privateErr := filepath.EvalSymlinks(d.path)
	module, moduleErr := filepath.EvalSymlinks(module)
	below, belowErr := filepath.Rel(private, module)
	if err := errors.Join(privateErr, moduleErr, belowErr); err != nil {
		return err
	}
	return secretfile.LaidInCopy(d.path).Write(filepath.ToSlash(below), files)
}

// RemoveSecretFiles undoes LaySecretFiles, for a working tree that is about to change.
func (d *Dir) RemoveSecretFiles() error {
	if !d.InPlace() {
		return secretfile.LaidInCopy(d.path).Remove()
	}
	if err := secretfile.LaidInPlace(d.Root()).Remove(); err != nil {
		return err
	}
	return os.RemoveAll(d.Path(laidInFile))
}

// clearUpSecretFiles removes those that a killed call has left. It visits the caller's directory
// for that, since this call may run elsewhere.
func (d *Dir) clearUpSecretFiles(ctx context.Context) error {
	if dir, err := os.ReadFile(d.Path(laidInFile)); err == nil {
		if len(secretfile.LaidInPlace(string(dir)).Paths()) > 0 {
			// A call that needs that directory reports the failure, and the next one tries again.
			_ = d.RunIn(ctx, string(dir), func() {})
			_ = d.LeaveCallersDirectory()
		}
		if len(secretfile.LaidInPlace(string(dir)).Paths()) == 0 {
			_ = os.Remove(d.Path(laidInFile))
		}
	}
	return d.RemoveSecretFiles()
}
