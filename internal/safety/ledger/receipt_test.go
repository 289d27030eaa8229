package ledger_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

func TestWhoseStateCounts(t *testing.T) {
	type (
		r = ledger.Receipt
		m = ledger.SeenState
	)
	for name, c := range map[string]struct {
		given, stored r
		storedWins    bool
	}{
		"higher serial":        {r{State: m{Lineage: "a", Serial: 1}, Sequence: 9}, r{State: m{Lineage: "a", Serial: 2}, Sequence: 1}, true},
		"later news":           {r{State: m{Lineage: "a", Serial: 1}, Sequence: 1}, r{State: m{Lineage: "a", Serial: 1}, Sequence: 2}, true},
		"accepted rollback":    {r{State: m{Lineage: "a", Serial: 2, Epoch: 1}}, r{State: m{Lineage: "a", Serial: 9}, Sequence: 9}, false},
		"another lineage":      {r{State: m{Lineage: "a", HasObjects: true}}, r{State: m{Lineage: "b", HasObjects: true}, Sequence: 9}, false},
		"accepted fresh start": {r{State: m{Lineage: "a", HasObjects: true}}, r{State: m{Lineage: "b", HasObjects: true, Epoch: 1}, Sequence: 1}, true},
		"a fresh start that others have gone past": {
			r{State: m{Lineage: "a", HasObjects: true}, Settled: []string{"since"}}, r{State: m{Lineage: "a", Epoch: 1}, Sequence: 9}, false,
		},
		"none given":            {r{}, r{State: m{Lineage: "a"}, Sequence: 1}, true},
		"one that saw no state": {r{Sequence: 9}, r{State: m{Lineage: "a", HasObjects: true}, Sequence: 1}, true},
	} {
		c.given.State.Backend, c.stored.State.Backend = "given", "stored"
		merged := ledger.Open(id, c.given, ledger.LocalFacts{Receipt: c.stored}, nil).Receipt
		assert.Equal(t, c.storedWins, merged.State.Backend == "stored", name)
	}
}

func TestAMergeLosesNoUnsettledRun(t *testing.T) {
	before := state(1, "a=1")
	shared := knowing(t, before)
	theirs := begin(shared, "theirs", plan("create b"), before)
	ours := begin(shared, "ours", plan("create c"), before)
	assert.Equal(t, []string{"b", "c"}, unknown(ledger.Open(id, theirs.Receipt, ours.LocalFacts, nil), before))

	// This machine's receipt is the later one, and has never heard of theirs.
	for i := range 40 {
		ours = ours.Withdraw().After(ours)
		assert.Equal(t, []string{"b"}, unknown(ledger.Open(id, theirs.Receipt, ours.LocalFacts, nil), before))
		ours = begin(ours, strconv.Itoa(i), plan("create c"), before)
	}
}

func TestAMergeBringsNoSettledRunBack(t *testing.T) {
	inFlight := applying(t, noState, plan("create a", "create b"))
	narrowed := inFlight.TakeInJournal(journal.Journal{Whole: true, Creates: creates{"a": {}}}, nil)
	assert.Equal(t, []string{"a"}, unknown(ledger.Open(id, inFlight.Receipt, narrowed.LocalFacts, nil), noState))

	l := inFlight.Withdraw().After(inFlight)
	for i := range 40 { // with a caller that keeps passing the old receipt
		l = ledger.Open(id, inFlight.Receipt, l.LocalFacts, nil)
		require.Empty(t, unknown(l, noState))
		l = begin(l, strconv.Itoa(i), plan(), noState).Withdraw()
	}
}

func TestARunThatWasOvertakenIsNotProvedByTheOthersObject(t *testing.T) {
	before, after := state(1, "a=1"), state(2, "a=1", "b=theirs")
	ours := begin(knowing(t, before), "ours", plan("create b"), before)
	unaware := pass(t, begin(knowing(t, before), "theirs", plan("create b"), before), after)
	assert.Equal(t, []string{"b"}, unknown(ledger.Open(id, unaware.Receipt, ours.LocalFacts, nil), after))
}

func TestAReceiptSurvivesItsEncoding(t *testing.T) {
	for seed := range 100 {
		want := rapid.Make[ledger.Receipt]().Example(seed)
		want.Owner = ledger.Open(id, ledger.Receipt{}, ledger.LocalFacts{}, nil).Receipt.Owner
		for i := range want.Runs {
			want.Runs[i].ID = strconv.Itoa(i)
		}
		got, err := ledger.Decode(want.Encode()+"\n", id)
		require.NoError(t, err)
		assert.True(t, want.Equal(got), "%+v", got)
	}
}

func TestAThousandPendingCreatesFitInAStatusField(t *testing.T) {
	var changes []string
	for i := range 1000 {
		changes = append(changes, fmt.Sprintf("create module.network.aws_subnet.private[%d]", i))
	}
	assert.Less(t, len(applying(t, noState, plan(changes...)).Receipt.Encode()), 4096)
}

func TestBadReceiptsAreInvalid(t *testing.T) {
	good := knowing(t, noState).Receipt.Encode()
	for text, want := range map[string]string{
		good: "give it the ID that it had", good[:len(good)-3]: "cut short", "hello": "damaged", "tfsafe1.abc": "damaged", "tfsafe4.abc": "upgrade",
	} {
		_, err := ledger.Decode(text, "another")
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, want)
	}
	blank, err := ledger.Decode(" ", id)
	require.NoError(t, err)
	assert.Equal(t, ledger.SeenState{}, blank.State)
}
