package tfsafe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
)

func TestProtectionRefusesAllButTheActionsKnownToBeHarmless(t *testing.T) {
	// Each pair says whether RefuseDestructive, and its form that lets a tainted object be replaced, refuse.
	for action, want := range map[exec.Action][2]bool{
		exec.Create: {}, exec.Update: {}, exec.Move: {}, exec.Import: {}, exec.Forget: {}, exec.Invoke: {},
		exec.Replace: {true, false}, exec.Delete: {true, true}, "unknown": {true, true}, "noop": {true, true}, "clone": {true, true},
	} {
		plan := &tfsafe.Plan{Changes: []tfsafe.Change{{Address: "t.a", Action: action, Reason: "tainted"}}}
		assert.Equal(t, want, [2]bool{
			tfsafe.RefuseDestructive(t.Context(), plan) != nil, tfsafe.RefuseDestructiveUnlessTainted(t.Context(), plan) != nil,
		}, action)
	}
}
