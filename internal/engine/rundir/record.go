package rundir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

const (
	recordFile = "record.json"
	// format covers the layout of the deployment's whole directory. The receipt inside has its own.
	format = 1
)

// ErrDamagedRecord means that the record cannot be read. The caller's receipt can replace it.
var ErrDamagedRecord = errors.New("is damaged")

// encodedRecord is the file's content.
type encodedRecord struct {
	Format            int    `json:"format"`
	ID                string `json:"id"`
	Receipt           string `json:"receipt"`
	StateIncidentOpen bool   `json:"questioned,omitempty"`

	// Run is the last apply here, which any journal and rescued state belong to.
	Run            string      `json:"unsettled,omitempty"`
	BaseSerial     uint64      `json:"base"`
	ChangedObjects []string    `json:"touched,omitempty"`
	StackTrace     string      `json:"stack_trace,omitempty"`
	Site           ledger.Site `json:"site,omitzero"`
	// Prepared is set while Terraform has certainly not been started.
	Prepared bool `json:"prepared,omitempty"`
	// Journal is set from just before Terraform starts until its journal has been read.
	Journal *journalNote `json:"journal,omitempty"`
}

type journalNote struct {
	// Boot is the boot of the system in which the journal was begun.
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
	var stored encodedRecord
	_ = json.Unmarshal(data, &stored) // A newer format need not fit. Damage is reported below.
	if stored.Format > format {
		return ledger.LocalFacts{}, fault.Invalid.Errorf("%s has format %d, and this tfsafe knows %d: upgrade it", path, stored.Format, format)
	}
	receipt, err := ledger.Decode(stored.Receipt, d.id)
	if errors.Is(err, ledger.ErrNewerFormat) {
		return ledger.LocalFacts{}, fmt.Errorf("%s: %w", path, err)
	}
	if err == nil {
		err = json.Unmarshal(upgrade.Record(data, receipt.State.Serial), &stored)
	}
	if err != nil || stored.Receipt == "" {
		return ledger.LocalFacts{}, fault.Invalid.Errorf("%s %w", path, ErrDamagedRecord)
	}
	// A snapshot keeps the room that is set aside for a journal, though it lacks the journal's end.
	if stored.Journal != nil && d.site.HasFilesOf(stored.Site) {
		d.applyBoot = stored.Journal.Boot
	}
	return ledger.LocalFacts{Receipt: receipt, Apply: stored.apply(), StateIncidentOpen: stored.StateIncidentOpen}, nil
}

func (e encodedRecord) apply() ledger.Apply {
	if e.Run == "" {
		return ledger.Apply{}
	}
	stage := ledger.JournalRead
	switch {
	case e.Journal != nil:
		stage = ledger.Started
	case e.Prepared:
		stage = ledger.Prepared
	}
	return ledger.Apply{Run: e.Run, Stage: stage, Site: e.Site, BaseSerial: e.BaseSerial, ChangedObjects: e.ChangedObjects, StackTrace: e.StackTrace}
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

// Unsettled reports whether the ID's files may know more of an apply than its backend does. It takes no turn.
func Unsettled(runs, id string) bool {
	d := Dir{path: filepath.Join(runs, backend.Name(id)), id: id}
	facts, err := d.Load()
	recordings, _ := os.ReadDir(string(d.Recordings())) // There may be none.
	return err != nil || facts.Apply.Run != "" || len(recordings) > 0 || d.Rescued() != ""
}

// UserOf returns the ID of a deployment beside this one whose last state was at that backend, or "".
func (d *Dir) UserOf(identity string) string {
	runs := filepath.Dir(d.path)
	for _, id := range IDs(runs) {
		other := Dir{path: filepath.Join(runs, backend.Name(id)), id: id}
		if facts, err := other.Load(); err == nil && id != d.id && facts.Receipt.State.Backend == identity {
			return id
		}
	}
	return ""
}

// Save implements guard.Disk.
func (d *Dir) Save(record ledger.LocalFacts) error {
	apply := record.Apply
	stored := encodedRecord{
		Format: format, ID: d.id, Receipt: record.Receipt.Encode(), StateIncidentOpen: record.StateIncidentOpen,
		Run: apply.Run, Site: apply.Site, BaseSerial: apply.BaseSerial, ChangedObjects: apply.ChangedObjects, StackTrace: apply.StackTrace,
	}
	switch apply.Stage {
	case ledger.Prepared:
		stored.Prepared = true
		d.applyBoot = d.site.Boot
	case ledger.Started:
		stored.Journal = &journalNote{Boot: d.applyBoot}
	}
	data, _ := json.MarshalIndent(stored, "", "  ") // Strings and numbers cannot fail.
	return atomicfile.Write(d.Path(recordFile), data, 0o600)
}
