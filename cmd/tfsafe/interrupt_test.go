package main

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

func TestOnlyASecondInterruptHurriesTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal)
		defer close(signals)
		ctx := untilInterrupted(t.Context(), signals)
		hurries := func(signal os.Signal) bool {
			signals <- signal
			synctest.Wait()
			select {
			case <-supervise.Hurried(ctx):
				return true
			default:
				return false
			}
		}
		assert.NoError(t, ctx.Err())
		assert.False(t, hurries(os.Interrupt))
		assert.Error(t, ctx.Err())
		assert.False(t, hurries(os.Interrupt), "a copy of the first")
		time.Sleep(time.Second)
		assert.False(t, hurries(syscall.SIGHUP))
		assert.True(t, hurries(os.Interrupt))
	})
}
