package supervise_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestADrainLeavesTimeToSave(t *testing.T) {
	for grace, drain := range map[time.Duration]time.Duration{
		0:                0,
		2 * time.Second:  0,
		8 * time.Second:  3 * time.Second,
		20 * time.Second: 10 * time.Second,
		30 * time.Minute: 30*time.Minute - 20*time.Second,
	} {
		assert.Equal(t, drain, supervise.DrainWithin(grace), grace)
	}
}

// The clock in the bubble is a fake one, which starts at midnight on 2000-01-01.
func TestADrainCountsFromTheInterrupt(t *testing.T) {
	for note, lasts := range map[string]time.Duration{
		`{"grace": 1}`: 3 * time.Second,
		`{"grace": 1, "interrupts": 1, "interrupted": "1999-12-31T23:59:58Z"}`: time.Second,
		`{"grace": 1, "interrupts": 1, "interrupted": "2001-01-01T00:00:00Z"}`: 3 * time.Second,
		`{"grace": 1, "hurried": true}`:                                        0,
		`{"grace": 1, "hurr`:                                                   3 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			log := newLog(t)
			setNote(t, log, note)
			began := time.Now()
			log.AwaitDrain(t.Context(), 3*time.Second)
			assert.Equal(t, lasts, time.Since(began), note)
		})
	}
}

func TestAHurrySendsNoSecondInterrupt(t *testing.T) {
	testenv.Unix(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx, hurry := supervise.WithHurry(ctx)
	c := command(newLog(t), "wait-for", "a")
	c.OnLine = func([]byte) {
		cancel()
		hurry()
	}
	result, err := supervise.Run(ctx, c)
	require.NoError(t, err)
	assert.Equal(t, supervise.Interrupted, result.Stop)
	assert.Equal(t, "ready\nextra signals: 0\n", stdout(c.Log))
}
