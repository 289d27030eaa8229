package twin

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// step is one thing that happens to both twins. It makes sense in any world, so that a
// history can be shortened. Only a run calls Terraform.
type step interface{ take(*world) }

// run is an apply or a destroy.
type run struct {
	destroy bool
	// target is the id of a block, or 0. With whole it stands for all instances, and otherwise for the first.
	target int
	whole  bool
	// failure, if set, strikes the block failing.
	failure testcloud.Failure
	failing int
	// observe has tfsafe look first, which fills its pool.
	observe bool
}

func (r run) take(w *world) { w.run(r) }

// add appends a block to the module.
type add struct{ block block }

func (a add) take(w *world) { w.module = append(w.module, a.block) }

// edit changes one block.
type edit struct {
	id     int
	change change
}

type change string

const (
	update         change = "update"
	replace        change = "replace"
	succeed        change = "go to the type's successor"
	grow           change = "one more instance"
	dwindle        change = "one instance fewer"
	repeatAnother  change = "repeat in another way"
	move           change = "rename, with a moved block"
	rename         change = "rename, without a moved block"
	drop           change = "drop"
	forget         change = "a removed block that forgets"
	remove         change = "a removed block that destroys"
	flipOrder      change = "switch create_before_destroy"
	flipSensitive  change = "switch the sensitive value"
	flipOutput     change = "switch the output"
	dropDependence change = "drop depends_on"
)

func (e edit) take(w *world) {
	i := slices.IndexFunc(w.module, func(b block) bool { return b.id == e.id && b.removal == "" })
	if i < 0 {
		return
	}
	b := &w.module[i]
	switch e.change {
	case update:
		b.value++
	case replace:
		b.generation++
	case succeed:
		b.succeeded = true
	case grow:
		b.size++
	case dwindle:
		b.size = max(b.size-1, 0)
	case repeatAnother:
		b.repeat = map[repeat]repeat{once: count, count: forEach, forEach: once}[b.repeat]
	case move, rename:
		b.renames++
		b.moved = e.change == move
	case drop:
		w.module = slices.Delete(w.module, i, i+1)
	case forget:
		b.removal = forgotten
	case remove:
		b.removal = destroyed
	case flipOrder:
		b.flip(createBeforeDestroy)
	case flipSensitive:
		b.flip(sensitive)
	case flipOutput:
		b.flip(shown)
	case dropDependence:
		b.after = nil
	}
}

// flip leaves the old list as it is, since the history holds it too.
func (b *block) flip(t trait) {
	others := slices.DeleteFunc(slices.Clone(b.traits), func(other trait) bool { return other == t })
	if !b.has(t) {
		others = append(others, t)
	}
	b.traits = others
}

// changeVariable gives a variable its next value.
type changeVariable struct{ name string }

func (c changeVariable) take(w *world) { w.variables[c.name]++ }

// drift changes or deletes an object by hand. It counts through the cloud's objects to find it.
type drift struct {
	nth     int
	deletes bool
}

func (d drift) take(w *world) {
	w.byHand(func(cloud testcloud.Cloud) {
		o, found := w.nthObject(cloud, d.nth)
		if !found {
			return
		}
		if d.deletes {
			require.NoError(w.t, cloud.Delete(o.ID))
			return
		}
		o.Value = "drifted"
		o.Revision++
		require.NoError(w.t, cloud.Put(o))
	})
}

func (w *world) nthObject(cloud testcloud.Cloud, nth int) (o testcloud.Object, found bool) {
	objects, err := cloud.List("*")
	require.NoError(w.t, err)
	if len(objects) == 0 {
		return o, false
	}
	return objects[slices.Sorted(maps.Keys(objects))[nth%len(objects)]], true
}

// release publishes the provider's next version. Only with upgrade is it asked for.
type release struct{ upgrade bool }

func (r release) take(w *world) {
	w.released = min(w.released+1, len(w.mirrors))
	w.upgrading = w.upgrading || r.upgrade
}

// changeBinary goes to another version or product.
type changeBinary struct{ to binary }

func (c changeBinary) take(w *world) { w.binary = c.to }

// newDir moves tfsafe to another machine. To plain Terraform that is nothing.
type newDir struct{ losesReceipt bool }

func (n newDir) take(w *world) {
	w.safe.moveToNewDir(w.t, n.losesReceipt)
	if n.losesReceipt && len(w.last.state.Resources) == 0 && !w.setup.lockFile {
		w.held = 0 // Nothing is left that could name a version.
	}
}
