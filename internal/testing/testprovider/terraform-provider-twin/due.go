package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// ModifyPlan updates an object whose stamp has fallen due, as a certificate's renewal does.
func (r object) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() || req.Plan.Raw.IsNull() {
		return
	}
	var stamp types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("stamp"), &stamp)...)
	if r.cloud.IsDue(stamp.ValueString()) {
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("stamp"), types.StringUnknown())...)
	}
}

func (p *twin) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return isDue{p} }}
}

// isDue is the function is_due, whose result changes with time, although no function's should.
type isDue struct{ *twin }

func (isDue) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "is_due"
}

func (isDue) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition.Parameters = []function.Parameter{function.StringParameter{Name: "name"}}
	resp.Definition.Return = function.BoolReturn{}
}

func (f isDue) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var name string
	resp.Error = req.Arguments.Get(ctx, &name)
	resp.Error = function.ConcatFuncErrors(resp.Error, resp.Result.Set(ctx, f.cloud.IsDue(name)))
}
