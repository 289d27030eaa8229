package simulation

import "slices"

const maxResources = 4

// edit changes the configuration, or the cloud behind Terraform's back.
func (w *world) edit(s step) {
	// A call that is under way keeps the configuration that it began with.
	w.resources = slices.Clone(w.resources)
	if s.action != drift && s.action != vanish {
		w.revision++
	}
	switch {
	case s.action == add:
		w.addResource(s)
	case s.action == reword:
		w.output++
	case len(w.resources) > 0:
		w.editResource(s.action, s.pick%len(w.resources))
	}
}

// addResource takes the kind of resource from the step's two numbers.
func (w *world) addResource(s step) {
	if len(w.resources) == maxResources {
		return
	}
	r := resource{address: "thing." + w.newName("r"), identity: identity(s.pick % 3), createBeforeDestroy: s.pick/3%2 == 0}
	switch s.pick / 6 {
	case 0:
		r.address += `["hunter2"]`
	case 1:
		r.unrecorded = w.hasGateways && s.machine == 1
	case 2:
		r.stateOnly = w.hasGateways && s.machine == 1
	}
	if r.identity == fixedID {
		r.fixed = &object{identity: fixedID, label: w.newLabel()}
		r.createBeforeDestroy = false
		w.objects = append(w.objects, r.fixed)
	}
	w.resources = append(w.resources, r)
}

func (w *world) editResource(what action, index int) {
	r := &w.resources[index]
	now := w.backend().state()
	held := now.current(r.address)
	switch {
	case what == remove:
		w.resources = slices.Delete(w.resources, index, index+1)
	case what == replace:
		r.generation++
	case what == rename && r.movedFrom == "":
		r.movedFrom = r.address
		r.address = "thing." + w.newName("moved")
	case what == vanish && held >= 0:
		now.entries[held].object.exists = false
	case what == drift && held >= 0 && r.identity != fixedID:
		o := now.entries[held].object
		o.label = w.newLabel()
		o.drifted = true
	}
}
