package tfsafetest_test

import (
	"context"
	"fmt"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/outputs"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

func ExampleFake() {
	ctx := context.Background()
	fake := &tfsafetest.Fake{
		Outputs: func(tfsafe.Deployment) map[string]any { return map[string]any{"port": 5432} },
	}
	d := tfsafe.Deployment{ID: "team-a/db", Source: "./db"}

	result, _ := fake.Deploy(ctx, d)
	fmt.Println(outputs.Get[int](result.Outputs, "port"))

	fake.Drift(d.ID)
	result, _ = fake.Observe(ctx, d)
	fmt.Println(result.Plan.Drift[0].Address)

	fake.Fail(d.ID, tfsafe.ErrStateLocked)
	_, err := fake.Deploy(ctx, d)
	fmt.Println(tfsafe.Reason(err), tfsafe.IsTerminal(err))
	// Output:
	// 5432 <nil>
	// fake.this
	// StateLocked false
}
