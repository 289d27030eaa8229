package main

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// take has a step take effect, as far as the cloud permits, and halts around that if it is told to.
func (p *twin) take(step testcloud.Step, state *tfsdk.State, diagnostics *diag.Diagnostics, effect func()) {
	fate := p.cloud.FateOf(step)
	if fate != testcloud.Refused {
		report(p.cloud.Reach(testcloud.Moment{Step: step}), diagnostics)
		effect()
		report(p.cloud.Reach(testcloud.Moment{Step: step, After: true}), diagnostics)
	}
	if fate != testcloud.Answered {
		// After an error with no object, Terraform keeps the entry that it had.
		state.RemoveResource(context.Background())
		diagnostics.AddError("Told to fail", string(step)+" is "+string(fate))
	}
}

// awaitName waits until no object has that ID. Terraform deletes an object of one type and creates its
// successor in any order, and only this one has the same end in both twins. After a kill, no delete is to come.
func (p *twin) awaitName(id string, diagnostics *diag.Diagnostics) (isFree bool) {
	deadline := time.Now().Add(time.Minute)
	for p.cloud.Exists(id) {
		if p.cloud.HasResumed() || time.Now().After(deadline) {
			diagnostics.AddError("The name is taken", id)
			return false
		}
		time.Sleep(testcloud.Tick)
	}
	return true
}
