package guard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const id = "app"

var errBroken = errors.New("broken")

// state holds an object for each name, whose id is that name.
func state(serial uint64, names ...string) guard.State {
	var additions []statefile.Addition
	for _, name := range names {
		additions = append(additions, statefile.Addition{Address: "t." + name, Returned: returned(name)})
	}
	document, _ := new(statefile.State).With(statefile.Edits{Additions: additions})
	document.Lineage, document.Serial = "L", serial
	return stateOf(document)
}

func returned(id string) statefile.Returned {
	return statefile.Returned{Attributes: json.RawMessage(`{"id":"` + id + `"}`)}
}

func stateOf(document *statefile.State) guard.State {
	s := guard.State{Snapshot: ledger.SnapshotOf(document), Document: document}
	s.Owner = id
	return s
}

func noState() guard.State {
	return guard.State{Snapshot: ledger.SnapshotOf(&statefile.State{}), Document: &statefile.State{}}
}

// store holds one state, and answers with those in stale first.
type store struct {
	name   string
	state  guard.State
	stale  []guard.State
	file   guard.State
	beside guard.Beside

	readErr, fileErr, pushErr, holder error
	dropsPushes                       bool
	// torn is set while the state is an empty or half written file.
	torn *guard.TornFile
	// lock is the ID of the one that holder stands for.
	lock string
}

func (s *store) Read(context.Context) (guard.State, error) {
	read := s.state
	if len(s.stale) > 0 {
		read, s.stale = s.stale[0], s.stale[1:]
	}
	read.Backend = s.name
	return read, s.readErr
}

func (s *store) ReadFile(context.Context, string) (guard.State, error) { return s.file, s.fileErr }
func (s *store) Holder(context.Context) error                          { return s.holder }

func (s *store) Torn(context.Context) *guard.TornFile { return s.torn }

func (s *store) Beside(context.Context) (guard.Beside, error) { return s.beside, nil }

func (s *store) Parse(context.Context, []byte) (guard.State, error) { return s.file, s.fileErr }

func (s *store) Unwrap(_ context.Context, wrapped []byte) (redact.Key, error) {
	if s.fileErr != nil {
		return "", s.fileErr
	}
	return redact.Key(wrapped), nil
}

func (s *store) With(from guard.State, edits statefile.Edits) (guard.State, error) {
	document, err := from.Document.With(edits)
	return stateOf(document), err
}

func (s *store) Free(_ context.Context, id string) error {
	if s.readErr != nil && !errors.Is(s.readErr, statefile.ErrDamaged) {
		return s.readErr
	}
	if id == s.lock {
		s.holder = nil
	}
	return nil
}

func (s *store) Push(_ context.Context, next, _ guard.State) error {
	if s.pushErr == nil && !s.dropsPushes {
		s.state, s.readErr = next, nil
	}
	return s.pushErr
}

// site is a machine and a backend.
type site struct {
	*store
	record              ledger.LocalFacts
	journal             journal.Journal
	rescued, abandoned  bool
	saveErr, journalErr error
	notices             string
	runs                int
	shelves             recording.DiskAndStash
	stash               *receiptStash
	// at is the zero value, as an earlier release has it, unless a test is about copies.
	at ledger.Site
	// othersGone is the answer about any other machine.
	othersGone bool
}

func (s *site) Save(record ledger.LocalFacts) error {
	if s.saveErr == nil {
		s.record = record
	}
	return s.saveErr
}

func (s *site) Journal() (journal.Journal, error) { return s.journal, s.journalErr }
func (s *site) RemoveJournal()                    { s.journal = journal.Journal{} }

func (s *site) Rescued() string {
	if s.rescued {
		return "unsaved.tfstate"
	}
	return ""
}

func (s *site) ReadRescued() ([]byte, error) {
	if s.rescued {
		return []byte("{}"), nil
	}
	return nil, fs.ErrNotExist
}

func (s *site) RemoveRescued() error {
	s.rescued = false
	return nil
}

func (s *site) AbandonRescued() (string, error) {
	s.abandoned = true
	return "abandoned.tfstate", s.RemoveRescued()
}

// newSite has checked the state once.
func newSite(t *testing.T, held guard.State) *site {
	s := &site{store: &store{name: "here", state: held}, shelves: recording.DiskAndStash{Disk: recording.Dir(t.TempDir())}}
	require.NoError(t, s.check(t))
	return s
}

func (s *site) guard(accept ...string) *guard.Guard {
	around := guard.Surroundings{
		Gone: func(context.Context, string) (bool, error) { return s.othersGone, nil },
		Recovered: func(_ context.Context, address string, tainted bool) {
			s.notices += fmt.Sprintln("recovered", address, tainted)
		},
		Site: s.at, Disk: s, Recordings: s.shelves, Pause: func(context.Context, time.Duration) {},
		Notify: func(_ context.Context, message string) { s.notices += message + "\n" },
		NewRunID: func() string {
			s.runs++
			return fmt.Sprint("run", s.runs)
		},
	}
	if s.stash != nil {
		around.Receipts = s.stash
		around.Stashed = maps.Clone(s.stash.receipts)
	}
	return guard.New(id, ledger.Receipt{}, accept, s.record, around)
}

type receiptStash struct {
	receipts guard.StashedReceipts
	writes   int
	err      error
}

func (s *receiptStash) GetReceipts(context.Context) (guard.StashedReceipts, error) {
	return maps.Clone(s.receipts), s.err
}

func (s *receiptStash) ReplaceReceipts(_ context.Context, old guard.StashedReceipts, with ledger.Receipt) (string, error) {
	s.writes++
	name := fmt.Sprint(s.writes)
	s.receipts[name] = with
	for oldName := range old {
		delete(s.receipts, oldName)
	}
	return name, nil
}

func (s *site) check(t *testing.T, accept ...string) error {
	_, err := s.guard(accept...).Check(t.Context(), s.store)
	return err
}

// work is a plan of one change, "action name", and what its apply does.
func work(change string, apply func() (guard.Ending, error)) guard.Work {
	action, name, _ := strings.Cut(change, " ")
	return guard.Work{
		Intent:     ledger.Intent{Plan: exec.Plan{Changes: []exec.Change{{Action: exec.Action(action), Address: "t." + name}}}, Shown: unhidden},
		Checkpoint: func(ledger.Receipt) error { return nil }, Apply: func(*recording.Recorder) (guard.Ending, error) { return apply() },
	}
}

func unhidden(address string) string { return address }

func (s *site) apply(t *testing.T, w guard.Work) (guard.Outcome, error) {
	g := s.guard()
	checked, err := g.Check(t.Context(), s.store)
	require.NoError(t, err)
	return g.Apply(t.Context(), checked, w)
}

func incidentIn(t *testing.T, err error) *ledger.Incident {
	t.Helper()
	incident, ok := errors.AsType[*ledger.Incident](err)
	require.True(t, ok, "%v is no incident", err)
	return incident
}
