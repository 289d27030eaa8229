package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// tracking returns a state with an object for each "address=id".
func tracking(serial uint64, objects ...string) ledger.Snapshot {
	s := ledger.Snapshot{Lineage: "L", Serial: serial, Shown: redact.New([]string{"hunter2"}).Address}
	for _, text := range slices.Sorted(slices.Values(objects)) {
		address, id, _ := strings.Cut(text, "=")
		object := statefile.WithID(id)
		object.Address = address
		s.Objects = append(s.Objects, object)
	}
	return s
}

func having(t *testing.T, l ledger.Ledger, state ledger.Snapshot) ledger.Ledger {
	l, verdict := l.Verify(state)
	require.Nil(t, verdict.Incident)
	return l
}

func TestARollbackNamesWhatItDrops(t *testing.T) {
	l := ledger.Open("id", ledger.Receipt{}, ledger.LocalFacts{}, nil)
	l = having(t, l, tracking(2, "t.same=1", "t.replaced=new", "t.later=2", `t.keyed["hunter2"]=3`, `t.kept["hunter2"]=4`))
	assert.NotContains(t, fmt.Sprint(l.Receipt), "hunter2")

	_, verdict := l.Verify(tracking(1, "t.same=1", "t.replaced=old", "t.deleted=5", `t.kept["hunter2"]=4`))
	require.Len(t, verdict.Incident.Addresses, 3)
	assert.Contains(t, verdict.Incident.Addresses[0], "t.keyed[")
	assert.Equal(t, []string{"t.later", "t.replaced"}, verdict.Incident.Addresses[1:])
	assert.ErrorContains(t, verdict.Incident, "t.later, t.replaced, which the one that is there now lacks. Restore it, or go on from the state that is there")
}

func TestALargeStateKeepsItsNewestObjectsInAShortReceipt(t *testing.T) {
	var old []string
	for i := range 5000 {
		old = append(old, fmt.Sprintf("t.old[%d]=%[1]d", i))
	}
	first := tracking(1, old...)
	l := having(t, ledger.Open("id", ledger.Receipt{}, ledger.LocalFacts{}, nil), first)
	assert.Equal(t, l.Receipt, having(t, l, first).Receipt, "a check changes nothing")

	intent := ledger.Intent{Plan: exec.Plan{Changes: []exec.Change{{Address: "t.a", Action: exec.Create}}}, Shown: first.Shown}
	l = having(t, l.Begin("run", intent, first), tracking(2, append(old, "t.a=new")...))
	assert.Less(t, len(l.Receipt.Encode()), 2500)
	_, verdict := l.Verify(first)
	assert.Equal(t, []string{"t.a"}, verdict.Incident.Addresses)
	assert.ErrorContains(t, verdict.Incident, "among its newest objects")
}

func TestALookSpendsNoToken(t *testing.T) {
	seen := having(t, ledger.Open("id", ledger.Receipt{}, ledger.LocalFacts{}, nil), tracking(2, "t.a=1", "t.b=2"))
	restored := tracking(1, "t.a=1")
	stopped, verdict := seen.Verify(restored)

	look := ledger.Open("id", ledger.Receipt{}, stopped.LocalFacts, []string{verdict.Incident.Token}).OnlyLooking()
	after, again := look.Verify(restored)
	assert.Equal(t, verdict.Incident, again.Incident)
	assert.Equal(t, stopped.LocalFacts, after.LocalFacts)
	assert.True(t, after.Previews(again.Incident))
	assert.Nil(t, after.Preview(restored).Incident)
}
