package ledger

import (
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// maxNewest is how many objects a receipt names. It keeps the newest, since a rollback drops those.
const maxNewest = 200

// objectList has a line for each object, with its fingerprint and its address as a receipt shows it.
// The oldest comes first. It is a text, so that a [SeenState] stays a plain value.
type objectList string

// olderObjects is the first line of a list that has no room for all.
const olderObjects = "..."

// split divides the list into the lines whose objects a state has and those whose objects it lacks.
// It also returns the addresses of the former, as the state has them.
func (list objectList) split(now Snapshot) (kept, lacking []string, found map[string]bool) {
	find := redact.Finder(now.current())
	found = map[string]bool{}
	for line := range strings.Lines(string(list)) {
		fingerprint, shown, isObject := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		object, exists := find(shown)
		switch {
		case !isObject:
		case exists && (object.Is(fingerprint) || !object.HasID):
			kept = append(kept, line)
			found[object.Address] = true
		default:
			lacking = append(lacking, shown)
		}
	}
	return kept, lacking, found
}

// isCut reports whether the state had more objects than the list.
func (list objectList) isCut() bool { return strings.HasPrefix(string(list), olderObjects) }

// lackingIn returns the addresses of the listed objects that a state lacks, sorted.
func (list objectList) lackingIn(now Snapshot) []string {
	_, lacking, _ := list.split(now)
	return slices.Sorted(slices.Values(lacking))
}

// advancedTo returns the list for a later state. Once a list is cut, an object that it does not
// name may be an old one. Then only those count as new that the given runs may have created.
func (list objectList) advancedTo(now Snapshot, runs []Run) objectList {
	lines, _, found := list.split(now)
	isNew := func(object statefile.Object) bool { return !object.Deposed && !found[object.Address] }
	added := slices.DeleteFunc(slices.Clone(now.Objects), func(object statefile.Object) bool { return !isNew(object) })
	cut := len(lines)+len(added) > maxNewest
	if list.isCut() && cut {
		created := createdBy(runs, now)
		added = slices.DeleteFunc(added, func(object statefile.Object) bool { return !created[object.Address] })
	}
	for _, object := range added[max(0, len(added)-maxNewest):] {
		lines = append(lines, object.Fingerprint+" "+now.shown(object.Address)+"\n")
	}
	lines = lines[max(0, len(lines)-maxNewest):]
	if cut {
		lines = slices.Insert(lines, 0, olderObjects+"\n")
	}
	return objectList(strings.Join(lines, ""))
}

// createdBy returns the addresses in a state at which those runs may have created an object.
func createdBy(runs []Run, now Snapshot) map[string]bool {
	find := redact.Finder(now.current())
	created := map[string]bool{}
	for _, run := range runs {
		for shown := range run.Creates {
			object, _ := find(shown)
			created[object.Address] = true
		}
	}
	return created
}
