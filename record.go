package tfsafe

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/receipt"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

const (
	recordFile = "record.json"
	// recordFormat covers the layout of the deployment's whole directory.
	recordFormat = 1
)

// record is what a deployment's directory remembers between runs.
type record struct {
	Format  int    `json:"format"`
	ID      string `json:"id"`
	Receipt string `json:"receipt"`
	// Unsettled is the run that a rescued state in this directory came from.
	Unsettled string `json:"unsettled,omitempty"`
	// Journal is set from before an apply until its journal has been read.
	Journal    *journalNote `json:"journal,omitempty"`
	StackTrace string       `json:"stack_trace,omitempty"`

	written []byte
}

type journalNote struct {
	Run  string `json:"run"`
	Boot string `json:"boot,omitempty"`
}

func (r *run) loadRecord(ctx context.Context) error {
	given, err := receipt.Decode(r.deployment.Receipt, r.deployment.ID)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(r.path(recordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		err = json.Unmarshal(data, &r.record)
		if r.record.Format > recordFormat {
			return fault.Invalid.Errorf("%s has format %d, and this tfsafe knows %d: upgrade it", r.path(recordFile), r.record.Format, recordFormat)
		}
		if err != nil && r.deployment.Receipt == "" {
			return fault.Invalid.Errorf("%s is damaged: pass the deployment's receipt, or delete the file", r.path(recordFile))
		}
		if err != nil {
			r.notify(ctx, "%s is damaged: going by the caller's receipt", r.path(recordFile))
		}
	}
	stored, err := receipt.Decode(r.record.Receipt, r.deployment.ID)
	if err != nil {
		return fault.Invalid.Errorf("%s: %w", r.path(recordFile), err)
	}
	r.receipt = receipt.Newer(given, stored)
	r.record.Format, r.record.ID, r.record.Receipt, r.record.written = recordFormat, r.deployment.ID, r.receipt.Encode(), data
	return nil
}

// saveRecord writes nothing if nothing has changed, and the receipt then stays the
// same text, so that a controller's status is not updated in vain.
func (r *run) saveRecord() error {
	if r.receipt.Encode() != r.record.Receipt {
		r.receipt.Sequence++
		r.record.Receipt = r.receipt.Encode()
	}
	if r.receipt.Run == "" && !r.hasUnsavedState() {
		r.record.Unsettled = ""
	}
	data, _ := json.MarshalIndent(r.record, "", "  ") // strings and numbers only
	if bytes.Equal(data, r.record.written) {
		return nil
	}
	if err := atomicfile.Write(r.path(recordFile), data, 0o600); err != nil {
		return err
	}
	r.record.written = data
	return nil
}

// bootID differs after each start of the system. It is empty except on Linux.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

func newToken() string { return strings.ToLower(rand.Text()[:12]) }
