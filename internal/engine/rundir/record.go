package rundir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

const (
	recordFile = "record.json"
	// format covers the layout of the deployment's whole directory.
	format = 1
)

// ErrDamagedRecord means that the record cannot be read. The caller's receipt can replace it.
var ErrDamagedRecord = errors.New("is damaged")

// encodedRecord is the file's content. The first release knows the keys of the first
// block, and is no less safe for dropping the others.
type encodedRecord struct {
	Format  int    `json:"format"`
	ID      string `json:"id"`
	Receipt string `json:"receipt"`
	// Run is the last apply here, which any journal and rescued state belong to.
	Run string `json:"unsettled,omitempty"`
	// Journal is set from just before Terraform starts until its journal has been read.
	Journal    *journalNote `json:"journal,omitempty"`
	StackTrace string       `json:"stack_trace,omitempty"`

	Prepared   bool     `json:"prepared,omitempty"`
	Base       *uint64  `json:"base,omitempty"`
	Touched    []string `json:"touched,omitempty"`
	Questioned bool     `json:"questioned,omitempty"`
}

type journalNote struct {
	Run  string `json:"run"`
	Boot string `json:"boot,omitempty"`
}

// Load returns the record, which is empty in a new directory.
func (d *Dir) Load() (ledger.LocalFacts, error) {
	path := d.Path(recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ledger.LocalFacts{}, nil
	} else if err != nil {
		return ledger.LocalFacts{}, err
	}
	var e encodedRecord
	if err = json.Unmarshal(data, &e); e.Format > format {
		return ledger.LocalFacts{}, fault.Invalid.Errorf("%s has format %d, and this tfsafe knows %d: upgrade it", path, e.Format, format)
	}
	receipt, receiptErr := ledger.Decode(e.Receipt, d.id)
	switch {
	case errors.Is(receiptErr, ledger.ErrNewerFormat):
		return ledger.LocalFacts{}, fmt.Errorf("%s: %w", path, receiptErr)
	case err != nil || receiptErr != nil || e.Receipt == "":
		return ledger.LocalFacts{}, fault.Invalid.Errorf("%s %w", path, ErrDamagedRecord)
	}
	if e.Journal != nil {
		d.applyBoot = e.Journal.Boot
	}
	return ledger.LocalFacts{Receipt: receipt, Apply: e.apply(receipt), StateIncidentOpen: e.Questioned}, nil
}

func (e encodedRecord) apply(receipt ledger.Receipt) ledger.Apply {
	if e.Run == "" {
		return ledger.Apply{}
	}
	// The first release noted no base, but its receipt stayed there until the run was settled.
	apply := ledger.Apply{Run: e.Run, Stage: ledger.JournalRead, BaseSerial: receipt.State.Serial, ChangedObjects: e.Touched, StackTrace: e.StackTrace}
	if e.Base != nil {
		apply.BaseSerial = *e.Base
	}
	switch {
	case e.Journal != nil:
		apply.Stage = ledger.Started
	case e.Prepared:
		apply.Stage = ledger.Prepared
	}
	return apply
}

// Exists reports whether runs has a record for the ID.
func Exists(runs, id string) bool {
	_, err := os.Stat(filepath.Join(runs, backend.Name(id), recordFile))
	return err == nil
}

// IDs lists the deployments that runs has a record for.
func IDs(runs string) (ids []string) {
	entries, _ := os.ReadDir(runs) // there may be none yet
	for _, entry := range entries {
		var record struct{ ID string }
		if data, err := os.ReadFile(filepath.Join(runs, entry.Name(), recordFile)); err == nil && json.Unmarshal(data, &record) == nil {
			ids = append(ids, record.ID)
		}
	}
	return ids
}

// Save implements guard.Disk.
func (d *Dir) Save(record ledger.LocalFacts) error {
	apply := record.Apply
	e := encodedRecord{
		Format: format, ID: d.id, Receipt: record.Receipt.Encode(), Questioned: record.StateIncidentOpen,
		Run: apply.Run, StackTrace: apply.StackTrace, Prepared: apply.Stage == ledger.Prepared, Touched: apply.ChangedObjects,
	}
	if apply.Run != "" {
		e.Base = &apply.BaseSerial
	}
	switch apply.Stage {
	case ledger.Prepared:
		d.applyBoot = bootID()
	case ledger.Started:
		e.Journal = &journalNote{Run: apply.Run, Boot: d.applyBoot}
	}
	data, _ := json.MarshalIndent(e, "", "  ") // strings and numbers only
	return atomicfile.Write(d.Path(recordFile), data, 0o600)
}

// bootID differs after each start of the system. It is empty except on Linux.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
