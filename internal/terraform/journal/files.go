package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Files is the private directory in which an apply leaves its output.
type Files string

// Log is the apply's own output.
func (f Files) Log() supervise.Log {
	return supervise.Log(filepath.Join(string(f), supervise.ApplyLogName))
}

// ProviderLog is the only place where OpenTofu tells of a provider's crash.
func (f Files) ProviderLog() string { return filepath.Join(string(f), "providers.log") }

// Read returns the journal, which is empty if there is none. sameBoot says that the
// system has not restarted since the apply, which could have lost its last writes.
func (f Files) Read(sameBoot bool) (Journal, error) {
	var reader Reader
	err := f.Log().Lines(reader.Line)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Journal{}, err
	}
	journal := reader.Journal(sameBoot && f.Log().HasRoom())
	journal.Found, journal.StackTrace = err == nil, f.StackTrace()
	return journal, nil
}

// StackTrace returns the report of a crash during the apply, if there is one.
func (f Files) StackTrace() string {
	stderr, _ := os.ReadFile(f.Log().Stderr())
	logged, _ := os.ReadFile(f.ProviderLog())
	return cmp.Or(wording.StackTrace(string(stderr)), wording.LoggedStackTrace(string(logged)))
}

// Remove deletes the journal.
func (f Files) Remove() {
	f.Log().Remove()
	_ = os.Remove(f.ProviderLog())
}
