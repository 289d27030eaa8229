package wording_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

func TestLockHolderIsNeverTheCaller(t *testing.T) {
	const info = "\nLock Info:\n  ID:        shown\n  Path:      p\n  Operation: plan\n  Who:       a@b\n  Created:   then\n  Info:      \n"
	for message, want := range map[string][2]string{
		"the state is already locked by another terraform client":    {"shown", "a@b"},
		"HTTP remote state already locked: ID=shown":                 {"shown", "a@b"},
		"HTTP remote state already locked:\nID=true":                 {"true", ""},
		"HTTP remote state already locked: ID=":                      {},
		"HTTP remote state already locked, failed to unmarshal body": {},
		"HTTP remote state already locked, failed to read body":      {},
		"Workspace is already locked: default":                       {},
		"Already locked for workspace creation: blue":                {},
	} {
		holder := wording.LockHolder(message + info)
		assert.Equal(t, want, [2]string{holder["ID"], holder["Who"]}, message)
		assert.True(t, wording.Means(wording.LockHeld, message+info))
	}
}

func TestNearMissesMeanNothing(t *testing.T) {
	for _, test := range []struct {
		meaning   wording.Meaning
		hit, miss string
	}{
		{wording.NoWorkspaces, "Failed to get existing workspaces: workspaces not supported", "default workspace not supported"},
		{wording.LockHeld, "Error acquiring the state lock: resource temporarily unavailable", "Error acquiring the state lock: HTTP remote state endpoint invalid auth"},
		{wording.LockHeld, "Error acquiring the state lock: 2 errors occurred:\n* 412, api error PreconditionFailed\n* 404", "Failed to save state: PreconditionFailed"},
		{wording.LockHeld, "Error message: \n\nTerraform acquires a state lock", "Error message: 403\n\nTerraform acquires a state lock"},
		{wording.SetupRaced, `pq: duplicate key value violates unique constraint "pg_type_typname_nsp_index"`, `pq: password authentication failed for user "a"`},
		{wording.StateNotSaved, "Failed to save state: 403", "local-exec provisioner error: Failed to save state"},
	} {
		assert.True(t, wording.Means(test.meaning, test.hit), test.hit)
		assert.False(t, wording.Means(test.meaning, test.miss), test.miss)
	}
}

func ExampleParse() {
	for _, message := range wording.Parse("\nError: Invalid value\n\n  on main.tf line 3, in locals:\n   3:   a = \"a secret\"\n\nA line that was\nwrapped.\n") {
		fmt.Printf("%+v\n", message)
	}
	// Output: {Warning:false Summary:Invalid value Detail:A line that was wrapped. File:main.tf Line:3}
}
