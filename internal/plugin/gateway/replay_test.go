package gateway

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

const readMethod = "/tfplugin6.Provider/ReadResource"

// packed returns a reply whose value is the parts, one after another.
func packed(parts ...[]byte) wire.Message {
	return wire.Message{}.With(replyValue, wire.Message{}.With(valuePacked, slices.Concat(parts...)))
}

func TestRepliesDifferOnlyIfTheyMeanSomethingElse(t *testing.T) {
	text := func(s string) []byte {
		encoded, err := msgpack.Marshal(s)
		require.NoError(t, err)
		return encoded
	}
	const diagnostics, private = 2, 3
	mapOfOne, mapOfTwo, listOfOne, listOfTwo := []byte{0x81}, []byte{0x82}, []byte{0x91}, []byte{0x92}
	null, unknown := []byte{0xc0}, []byte{0xd4, 0, 0}
	a, b, x, y := text("a"), text("b"), text("x"), text("y")
	tags := func() wire.Message { return packed(mapOfTwo, a, x, b, y) }

	meanings := [][]wire.Message{
		{tags(), packed(mapOfTwo, b, y, a, x)},
		{packed(mapOfTwo, a, y, b, x)},
		{packed(mapOfTwo, a, x, b, null)},
		{packed(mapOfTwo, a, x, b, unknown), packed(mapOfTwo, b, unknown, a, x)},
		{packed(mapOfOne, a, x)},
		{packed(listOfTwo, a, x)},
		{packed(listOfTwo, x, a)},
		{packed(listOfOne, mapOfTwo, a, x, b, y), packed(listOfOne, mapOfTwo, b, y, a, x)},
		{packed(listOfTwo, listOfOne, a, x)},
		{packed(listOfOne, listOfTwo, a, x)},
		{packed(mapOfOne, a, x, y)},
		{packed(mapOfTwo, a, x)},
		{tags().With(private, x)},
		{tags().With(diagnostics, x)},
		{tags().With(diagnostics, x).With(diagnostics, y), tags().With(diagnostics, y).With(diagnostics, x)},
		{wire.Message{}.With(replyValue, wire.Message{}.WithText(2, `{"a":1}`))},
		{wire.Message{}.With(replyValue, wire.Message{}.WithText(2, `{"a":2}`))},
		{nil},
	}
	seen := map[string]int{digestOfReply(readMethod, nil, status.Error(codes.Unimplemented, "")): -1}
	for i, alike := range meanings {
		digest := digestOfReply(readMethod, frame(alike[0]), nil)
		require.NotEmpty(t, digest, i)
		require.NotContains(t, seen, digest, i)
		seen[digest] = i
		for _, other := range alike[1:] {
			assert.Equal(t, digest, digestOfReply(readMethod, frame(other), nil), i)
		}
	}
	assert.Empty(t, digestOfReply(readMethod, nil, status.Error(codes.Unavailable, "")))
	assert.Empty(t, digestOfReply(readMethod, frame{0xff}, nil))
}

// overlapping returns the calls of a walk that has at most so many under way.
func overlapping(random *rand.Rand, count, parallelism int) (calls []Call) {
	var underWay []Call
	for len(calls) < count {
		if len(underWay) == 0 || len(underWay) < parallelism && random.IntN(3) > 0 {
			underWay = append(underWay, Call{After: len(calls)})
			continue
		}
		i := random.IntN(len(underWay))
		underWay[i].Gateway = strconv.Itoa(len(calls))
		calls = append(calls, underWay[i])
		underWay = slices.Delete(underWay, i, i+1)
	}
	return calls
}

func TestAReplayKeepsThePlansOrderAndStopsAtADifference(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		parallelism := 1 + random.IntN(10)
		calls := overlapping(random, 60, parallelism)
		differing := random.IntN(2 * len(calls))
		var mu sync.Mutex
		var underWay int
		matched := make([]bool, len(calls))
		err := inOrder(calls, func(c Call) error {
			index, _ := strconv.Atoi(c.Gateway)
			mu.Lock()
			underWay++
			assert.LessOrEqual(t, underWay, parallelism, seed)
			assert.NotContains(t, matched[:c.After], false, seed)
			mu.Unlock()

			mu.Lock()
			defer mu.Unlock()
			underWay--
			if index == differing {
				return errors.ErrUnsupported
			}
			matched[index] = true
			return nil
		})
		assert.Zero(t, underWay, seed)
		if differing < len(calls) {
			assert.ErrorIs(t, err, errors.ErrUnsupported, seed)
		} else {
			assert.NoError(t, err, seed)
			assert.NotContains(t, matched, false, seed)
		}
	}
	assert.Error(t, inOrder([]Call{{After: 1}}, func(Call) error { return nil }), "a call that was not sent has not matched")
}

func TestOnlyReadsOfABoundedSizeAreTranscribedOrReplayed(t *testing.T) {
	for _, name := range []string{"ApplyResourceChange", "OpenEphemeralResource", "InvokeAction", "ImportResourceState", "WriteStateBytes", "Future"} {
		call := Call{Method: "/tfplugin6.Provider/" + name}
		var transcriber Transcriber
		transcriber.add(&call)
		_, err := transcriber.Calls()
		assert.ErrorContains(t, err, name)
		assert.ErrorContains(t, new(relay).replay(t.Context(), call), "may do more than read")
	}

	var transcriber Transcriber
	half := Call{Method: readMethod, Request: make(frame, maxTranscript/2)}
	assert.Equal(t, 1, transcriber.add(&half))
	assert.Equal(t, 2, transcriber.add(&half))
	assert.Equal(t, 2, transcriber.add(&half))
	_, err := transcriber.Calls()
	assert.ErrorContains(t, err, "more than 32 MiB")
}
