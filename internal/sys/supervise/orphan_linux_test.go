package supervise_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

func TestAnOrphanKeepsItsGracePeriodWhateverBecameOfTheNote(t *testing.T) {
	for name, damage := range map[string]func(supervise.Log){
		"whole":   func(supervise.Log) {},
		"lost":    func(log supervise.Log) { require.NoError(t, os.Remove(string(log)+".note")) },
		"emptied": func(log supervise.Log) { setNote(t, log, "") },
		"cut":     func(log supervise.Log) { setNote(t, log, `{"grace": 12`) },
		"no time": func(log supervise.Log) { setNote(t, log, `{"grace": 1, "interrupts": 2}`) },
	} {
		log := newLog(t)
		startHost(t, log, patience, "stubborn").die(t)
		awaitOutput(t, log, "terminated\n")
		damage(log)
		assert.ErrorIs(t, waitBriefly(t, log), context.DeadlineExceeded, name)
		assert.True(t, log.Running(), name)
		assert.Equal(t, "ready\nterminated\n", stdout(log), name)
	}
}

func TestALivingHostsProgramIsLeftAlone(t *testing.T) {
	log := newLog(t)
	startHost(t, log, time.Nanosecond, "stubborn")
	assert.ErrorIs(t, waitBriefly(t, log), context.DeadlineExceeded)
	assert.Equal(t, "ready\n", stdout(log))
}

func TestAnOrphanInAnotherContainerIsNamed(t *testing.T) {
	t.Parallel()
	const outside = "LOG_OF_THE_OUTSIDE"
	log := supervise.Log(os.Getenv(outside))
	if log == "" {
		log = newLog(t)
		startHost(t, log, patience, "stubborn").die(t)
		setNote(t, log, overdue)
	}
	inContainer(t, func(t *testing.T) {
		bystander := exec.Command(os.Args[0], "play", "stubborn")
		require.NoError(t, bystander.Start())
		assert.ErrorContains(t, log.Wait(t.Context()), "cannot be stopped from here")
		assert.False(t, isZombie(bystander.Process.Pid))
	}, outside+"="+string(log))
	assert.True(t, log.Running())
}
