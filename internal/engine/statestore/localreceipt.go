package statestore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// beside needs no place for a state under Dir, which has a receipt of its own with the same fate.
func (d localDriver) beside(context.Context) (guard.Beside, error) {
	if reach.Within(d.Run.Dir.Path(), d.At.File) {
		return guard.Beside{}, nil
	}
	return guard.Beside{Receipt: receiptFile(d.At.File + location.BesideSuffix), ReadOnly: d.OnlyLook}, nil
}

// receiptFile holds a receipt as it is, beside a local state.
type receiptFile string

// Get implements [guard.ReceiptPlace].
func (f receiptFile) Get(context.Context) (string, error) {
	data, err := bounded.ReadFile(string(f), statefile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), f.explain(err)
}

// Put implements [guard.ReceiptPlace]. Without a state's directory there is nothing to keep a receipt of.
func (f receiptFile) Put(_ context.Context, receipt string) error {
	if !exists(filepath.Dir(string(f))) {
		return nil
	}
	return f.explain(atomicfile.Write(string(f), []byte(receipt), 0o600))
}

// Delete implements [guard.ReceiptPlace].
func (f receiptFile) Delete(context.Context) error {
	if err := os.Remove(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return f.explain(err)
	}
	return nil
}

func (f receiptFile) explain(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return noPlace("the user needs to read, create and replace %s", string(f))
	}
	return fault.BackendUnreachable.Wrap(err)
}
