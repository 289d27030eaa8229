package tfsafetest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// tracked is a resource in a fake state.
type tracked struct {
	tfsafe.Resource
	// inputs are those that it was last applied with.
	inputs string
	// gone is set once it has been deleted behind the deployment's back.
	gone bool
}

func (o *object) find(address string) int {
	return slices.IndexFunc(o.tracked, func(t tracked) bool { return t.Address == address })
}

// match returns those of known that the addresses contain. Each must contain one.
func (r *run) match(addresses, known []string) (matched []string, err error) {
	for _, text := range addresses {
		a, err := address.Parse(text, r.d.ModuleName)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(known, a.Contains) {
			return nil, fault.Invalid.Errorf("%s matches nothing: check its address", text)
		}
		matched = append(matched, slices.DeleteFunc(slices.Clone(known), func(instance string) bool { return !a.Contains(instance) })...)
	}
	return matched, nil
}

func (r *run) addresses() (declared, inState []string) {
	for _, resource := range r.resources() {
		declared = append(declared, resource.Address)
	}
	for _, t := range r.tracked {
		inState = append(inState, t.Address)
	}
	return declared, inState
}

func (r *run) makePlan(ctx context.Context, destroy bool) (err error) {
	defer r.phase(ctx, tfsafe.PhasePlan)(&err)
	plan := tfsafe.Plan{Destroy: destroy}
	if plan.Changes, plan.Drift, err = r.usualChanges(destroy); err != nil {
		return err
	}
	declared, _ := r.addresses()
	outlives := func(t tracked) bool {
		return slices.Contains(declared, t.Address) || !slices.ContainsFunc(plan.Changes, func(c tfsafe.Change) bool { return c.Address == t.Address })
	}
	plan.DeletesEverything = !destroy && len(r.tracked) > 0 && !slices.ContainsFunc(r.tracked, outlives)
	r.planVersions(&plan)
	if r.Plan != nil {
		plan = r.Plan(r.d, plan)
	}
	r.check = tfsafe.CheckFull
	r.checkedAt = time.Now().UTC()
	r.describe(plan)
	if r.findsWork() {
		r.with(r.d.ID, func(o *object) {
			o.lastCheck = check{}
			o.lastObserved = check{}
		})
	}
	return nil
}

func (r *run) usualChanges(destroy bool) (changes, drift []tfsafe.Change, err error) {
	declared, inState := r.addresses()
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(declared, inState))))
	targets, targetErr := r.match(r.d.Targets, all)
	replace, replaceErr := r.match(r.d.Replace, declared)
	imports, importErr := r.match(slices.Collect(maps.Keys(r.d.Imports)), declared)
	if err := cmp.Or(targetErr, replaceErr, importErr); err != nil {
		return nil, nil, err
	}
	for _, at := range all {
		if len(targets) > 0 && !slices.Contains(targets, at) {
			continue
		}
		i, wanted, change := r.find(at), !destroy && slices.Contains(declared, at), tfsafe.Change{Address: at}
		gone := i >= 0 && r.tracked[i].gone && !r.d.NoRefresh
		switch absent := i < 0 || gone; {
		case r.d.RefreshOnly, absent && !wanted:
		case !wanted:
			change.Action = exec.Delete
		case i < 0 && slices.Contains(imports, at):
			change.Action, change.Imported = exec.Import, true
		case absent:
			change.Action = exec.Create
		case slices.Contains(replace, at):
			change.Action, change.Reason = exec.Replace, "requested"
		case r.tracked[i].inputs != r.wanted:
			change.Action = exec.Update
		}
		if change.Action != "" {
			changes = append(changes, change)
		}
		if gone {
			drift = append(drift, tfsafe.Change{Address: at, Action: exec.Delete, ActedOn: change.Action != "" || r.d.RefreshOnly})
		}
	}
	return changes, drift, nil
}

// describe makes it the call's plan.
func (r *run) describe(plan tfsafe.Plan) {
	plan.Digest = r.digest(plan)
	if r.plan = &plan; !r.d.PlanJSON || plan.JSON != nil {
		return
	}
	type change struct {
		Address string              `json:"address"`
		Change  map[string][]string `json:"change"`
	}
	document := struct {
		Version string   `json:"format_version"`
		Changes []change `json:"resource_changes"`
	}{Version: "1.2"}
	spelt := map[exec.Action]string{exec.Replace: "delete create", exec.Import: "no-op", exec.Move: "no-op"}
	for _, c := range plan.Changes {
		actions := strings.Fields(cmp.Or(spelt[c.Action], string(c.Action)))
		document.Changes = append(document.Changes, change{c.Address, map[string][]string{"actions": actions}})
	}
	r.plan.JSON, _ = json.Marshal(document) // strings only
}

// applied returns what the state tracks after the plan.
func (r *run) applied() []tracked {
	if r.edits.KeepObjects() {
		return r.edited()
	}
	state := map[string]tracked{}
	for _, t := range r.tracked {
		state[t.Address] = t
	}
	for _, drift := range r.plan.Drift {
		if drift.Action == exec.Delete {
			delete(state, drift.Address)
		}
	}
	for _, change := range r.plan.Changes {
		t := state[cmp.Or(change.MovedFrom, change.Address)]
		delete(state, cmp.Or(change.MovedFrom, change.Address))
		if i := slices.IndexFunc(r.resources(), func(declared tfsafe.Resource) bool { return declared.Address == change.Address }); i >= 0 && change.Action != exec.Move {
			t = tracked{Resource: r.resources()[i], inputs: r.wanted}
		}
		if t.Address = change.Address; change.Action != exec.Delete && change.Action != exec.Forget {
			state[t.Address] = t
		}
	}
	// In the order in which Resources has them, and then by address.
	declared, _ := r.addresses()
	var all []tracked
	for _, at := range slices.Concat(declared, slices.Sorted(maps.Keys(state))) {
		if t, ok := state[at]; ok {
			all = append(all, t)
			delete(state, at)
		}
	}
	return all
}

// repair applies a change to each resource in the state that one of the addresses contains.
func (r *run) repair(ctx context.Context, addresses []string, change func(instance string) tfsafe.Change) error {
	_, inState := r.addresses()
	matched, err := r.match(addresses, inState)
	if err != nil {
		return err
	}
	var plan tfsafe.Plan
	for _, instance := range matched {
		plan.Changes = append(plan.Changes, change(instance))
	}
	r.describe(plan)
	return r.apply(ctx, r.outputs)
}
