package receipt_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/engine/receipt"
)

func TestTheNewerReceiptWins(t *testing.T) {
	type r = receipt.Receipt
	for name, c := range map[string]struct {
		given, stored r
		storedWins    bool
	}{
		"higher serial":        {r{Lineage: "a", Serial: 1, Sequence: 9}, r{Lineage: "a", Serial: 2, Sequence: 1}, true},
		"later news":           {r{Lineage: "a", Serial: 1, Sequence: 1, Run: "x"}, r{Lineage: "a", Serial: 1, Sequence: 2}, true},
		"accepted rollback":    {r{Lineage: "a", Serial: 2, Epoch: 1}, r{Lineage: "a", Serial: 9, Sequence: 9}, false},
		"another lineage":      {r{Lineage: "a", Objects: true}, r{Lineage: "b", Objects: true, Sequence: 9}, false},
		"accepted fresh start": {r{Lineage: "a", Objects: true}, r{Lineage: "b", Objects: true, Epoch: 1, Sequence: 1}, true},
		"none given":           {r{}, r{Lineage: "a", Sequence: 1}, true},
	} {
		c.given.Backend, c.stored.Backend = "given", "stored"
		assert.Equal(t, c.storedWins, receipt.Newer(c.given, c.stored).Backend == "stored", name)
	}
}

func TestAThousandPendingCreatesFitInAStatusField(t *testing.T) {
	want := receipt.Receipt{Owner: digest.Of("id"), Creates: map[string]string{}}
	for i := range 1000 {
		want.Creates[fmt.Sprintf("module.network.aws_subnet.private[%d]", i)] = ""
	}
	text := want.Encode()
	assert.Less(t, len(text), 4096)
	got, err := receipt.Decode(text+"\n", "id")
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
