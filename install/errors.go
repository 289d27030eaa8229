package install

import "github.com/tfsafe/tfsafe/internal/fault"

// The reasons that this package's errors have, for errors.Is. They are the
// same values as in package tfsafe.
var (
	// ErrInvalid means a bad setting, lock file or constraint, or a directory
	// written by a newer tfsafe.
	ErrInvalid error = fault.Invalid
	// ErrNotReady means that something is not installed, and that this call
	// could not install it: it is offline, no source has it, or the disk refused.
	ErrNotReady error = fault.NotReady
	// ErrVersionMismatch means that a local binary or a mirror's release is not
	// the pinned product and version.
	ErrVersionMismatch error = fault.VersionMismatch
	// ErrCorruptBinary means that the binary is damaged, and no good copy was had.
	ErrCorruptBinary error = fault.CorruptBinary
	// ErrCorruptProvider means that a provider is damaged at every source, or
	// differs from the lock file.
	ErrCorruptProvider error = fault.CorruptProvider
	// ErrBadSignature means that checksums are not signed by a trusted key.
	ErrBadSignature error = fault.BadSignature
	// ErrDownloadFailed means that a server could not be reached, or refused.
	ErrDownloadFailed error = fault.DownloadFailed
	// ErrCanceled means that the context ended. The error also matches the context's.
	ErrCanceled error = fault.Canceled
)
