package plan

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func objectsAt(addresses ...string) (objects []statefile.Object) {
	for _, at := range addresses {
		objects = append(objects, statefile.Object{Address: at})
	}
	return objects
}

func deletes(reason string, addresses ...string) (changes []exec.Change) {
	for _, at := range addresses {
		changes = append(changes, exec.Change{Address: at, Action: exec.Delete, Reason: reason})
	}
	return changes
}

func TestOnlyTheLossOfEveryBlockDeletesEverything(t *testing.T) {
	tree, err := tfconfig.LoadTree(testenv.Dir(t, map[string]string{"main.tf": "removed { from = module.old }"}), ".terraform", false)
	require.NoError(t, err)
	all := func(reason string, addresses ...string) bool {
		return deletesEverything(exec.Plan{Changes: deletes(reason, addresses...)}, objectsAt(addresses...), tree)
	}
	assert.True(t, all(blockIsGone, "db.a", "module.older.db.b[0]", "terraform_data.c"))
	assert.True(t, all(blockIsGone, "random_password.a"))
	assert.False(t, all(blockIsGone))
	onlyDB := exec.Plan{Changes: []exec.Change{{Address: "db.a", Action: exec.Delete, Reason: blockIsGone}}}
	assert.True(t, deletesEverything(onlyDB, []statefile.Object{{Address: "db.a"}, {Address: "terraform_data.survivor"}}, nil))
	assert.False(t, all(blockIsGone, "terraform_data.a", "null_resource.b"))
	assert.False(t, all(blockIsGone, `module.old["a"].db.a`))
	assert.False(t, all("delete_because_count_index", "db.a[0]"))
	assert.False(t, all("delete_because_no_module", "module.m[0].db.a"))

	planned := exec.Plan{Changes: append(deletes(blockIsGone, "db.a"), exec.Change{Address: "db.new", Action: exec.Create})}
	assert.False(t, deletesEverything(planned, objectsAt("db.a", "db.b"), tree))
	planned.Drift = deletes("", "db.b")
	assert.True(t, deletesEverything(planned, objectsAt("db.a", "db.b"), tree))
}

func TestADestroyLeavesOnlyWhatItHasNotFound(t *testing.T) {
	left := func(planned []exec.Change, targets ...address.Address) []string {
		return slices.Sorted(maps.Keys(leftByDestroy(exec.Plan{Changes: planned}, objectsAt("db.a", "net.b"), targets)))
	}
	assert.Equal(t, []string{"db.a", "net.b"}, left(nil))
	assert.Equal(t, []string{"net.b"}, left(deletes("", "db.moved")))
	assert.Empty(t, left(deletes("", "db.a"), address.Address{Text: "db.a"}))
}
