package tools

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// keyOrder holds the order of each object's keys. jq keeps that order, and gojq, whose
// objects are Go maps, would sort them. An entry goes when its object does.
type keyOrder struct{ byObject sync.Map }

func pointerTo(object map[string]any) *byte { return (*byte)(reflect.ValueOf(object).UnsafePointer()) }

func (o *keyOrder) keys(object map[string]any) (keys []string, known bool) {
	if len(object) < 2 {
		return slices.Collect(maps.Keys(object)), true
	}
	stored, known := o.byObject.Load(weak.Make(pointerTo(object)))
	keys, _ = stored.([]string)
	return keys, known
}

func (o *keyOrder) set(object map[string]any, keys []string) {
	if len(object) < 2 {
		return
	}
	identity := weak.Make(pointerTo(object))
	o.byObject.Store(identity, keys)
	runtime.AddCleanup(pointerTo(object), o.byObject.Delete, any(identity))
}

// inherit orders the new objects in a value that was made from others: first come the
// keys of the first source, then those of the next, and last one that is new. If that
// does not settle it, the order stays unknown.
func (o *keyOrder) inherit(value any, sources ...any) {
	switch value := value.(type) {
	case []any:
		if old, ok := sources[0].([]any); ok && len(old) > 0 && len(old) <= len(value) && &old[0] != &value[0] {
			for i := range old {
				o.inherit(value[i], old[i])
			}
		}
	case map[string]any:
		if _, known := o.keys(value); !known || len(value) < 2 {
			o.inheritObject(value, sources)
		}
	}
}

func (o *keyOrder) inheritObject(object map[string]any, sources []any) {
	var keys []string
	left := maps.Clone(object)
	for _, source := range sources {
		old, _ := source.(map[string]any)
		oldKeys, known := o.keys(old)
		if !known {
			return
		}
		for _, key := range oldKeys {
			if _, pending := left[key]; pending {
				keys = append(keys, key)
				delete(left, key)
			}
		}
	}
	if len(left) < 2 {
		o.set(object, slices.AppendSeq(keys, maps.Keys(left)))
	}
	for key, member := range object {
		switch member.(type) {
		case []any, map[string]any:
			o.inherit(member, membersOf(sources, key)...)
		}
	}
}

func membersOf(sources []any, key string) (members []any) {
	for _, source := range sources {
		object, _ := source.(map[string]any)
		members = append(members, object[key])
	}
	return members
}
