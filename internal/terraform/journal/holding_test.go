package journal_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/terraform/journal"
)

var errKilled = errors.New("killed")

// afterMessages takes a command's name, and then each message as "type" or "type:action".
func afterMessages(text string, started time.Time) (*journal.DiedLockedError, bool) {
	var holding journal.Holding
	words := strings.Fields(text)
	for _, word := range words[1:] {
		kind, action, _ := strings.Cut(word, ":")
		holding.Message(kind, action)
	}
	return errors.AsType[*journal.DiedLockedError](holding.Explain(errKilled, started, words[0] == "apply"))
}

func TestOnlyOutputFromUnderTheLockProvesThatItWasLeft(t *testing.T) {
	for text, want := range map[string]bool{
		"plan version":                                           false,
		"plan version state_lock_acquire":                        false,
		"plan diagnostic refresh_start":                          true,
		"plan apply_start:read apply_complete":                   true,
		"plan refresh_start change_summary":                      false,
		"plan refresh_start diagnostic":                          false,
		"plan refresh_start log":                                 false,
		"apply planned_change:create":                            true,
		"apply planned_change:update":                            false,
		"apply planned_change:update apply_start":                true,
		"apply planned_change:create apply_start apply_complete": false,
		"apply apply_start apply_start apply_errored":            true,
		"apply apply_start apply_start apply_errored diagnostic": false,
	} {
		_, proved := afterMessages(text, time.Now())
		assert.Equal(t, want, proved, text)
	}
}

func TestOnlyALockFromBeforeThatOutputIsTheDeadRuns(t *testing.T) {
	started := time.Now()
	died, proved := afterMessages("plan refresh_start", started)
	require.True(t, proved)
	assert.ErrorIs(t, died, errKilled)
	assert.True(t, died.Owns(started))
	assert.False(t, died.Owns(started.Add(-time.Second)))
	assert.False(t, died.Owns(time.Now().Add(time.Millisecond)))
	assert.False(t, died.Owns(time.Time{}))
}
