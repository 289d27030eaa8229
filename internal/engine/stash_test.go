package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/safety/recording"
)

func receiptOf(t *testing.T, sequence uint64) ledger.Receipt {
	t.Helper()
	receipt, err := ledger.Decode("", "app")
	require.NoError(t, err)
	receipt.Sequence = sequence
	return receipt
}

func sequencesIn(t *testing.T, stash ownStash) (sequences []uint64) {
	t.Helper()
	receipts, err := stash.GetReceipts(t.Context())
	require.NoError(t, err)
	for _, receipt := range receipts {
		sequences = append(sequences, receipt.Sequence)
	}
	return sequences
}

func TestACallReplacesOnlyTheReceiptsThatItHasRead(t *testing.T) {
	stash := ownStash{DirStash(t.TempDir()), "app"}
	require.NoError(t, stash.Put(t.Context(), "receipt", []byte(receiptOf(t, 1).Encode())))
	require.NoError(t, stash.Put(t.Context(), ".receipt-cut.123", []byte("tfsafe")))
	read, err := stash.GetReceipts(t.Context())
	require.NoError(t, err)
	require.Len(t, read, 1)

	for _, sequence := range []uint64{5, 2} {
		_, err = stash.ReplaceReceipts(t.Context(), read, receiptOf(t, sequence))
		require.NoError(t, err)
	}
	assert.ElementsMatch(t, []uint64{2, 5}, sequencesIn(t, stash))

	require.NoError(t, recording.DiskAndStash{Disk: recording.Dir(t.TempDir()), Stash: stash}.Purge(t.Context()))
	left, err := stash.List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, left)
}

// outdatedListing first lists a receipt that has been replaced since.
type outdatedListing struct {
	inputs.Stash
	listed bool
}

func (s *outdatedListing) List(ctx context.Context, id string) ([]string, error) {
	if s.listed {
		return s.Stash.List(ctx, id)
	}
	s.listed = true
	return []string{"receipt-replaced"}, nil
}

func TestAReceiptThatIsReplacedWhileItIsReadIsNotMissed(t *testing.T) {
	stash := ownStash{&outdatedListing{Stash: DirStash(t.TempDir())}, "app"}
	_, err := stash.ReplaceReceipts(t.Context(), nil, receiptOf(t, 3))
	require.NoError(t, err)
	assert.Equal(t, []uint64{3}, sequencesIn(t, stash))
}
