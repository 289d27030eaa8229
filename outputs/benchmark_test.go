package outputs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/outputs"
)

// largeState returns an indented state with 50 outputs, and resources that
// bring it to about the given size.
func largeState(b *testing.B, size int) []byte {
	entries := object{}
	for i := range 50 {
		entries[fmt.Sprint("subnets_", i)] = object{"type": []any{"list", "string"}, "value": []string{"10.0.0.0/24", "10.0.1.0/24"}}
	}
	resource := object{
		"mode": "managed", "type": "aws_iam_role", "name": "this", "provider": `provider["registry.terraform.io/hashicorp/aws"]`,
		"instances": []any{object{
			"schema_version": 0, "sensitive_attributes": []any{}, "private": strings.Repeat("bnVsbA", 20),
			"attributes": object{
				"arn": "arn:aws:iam::123456789012:role/service", "id": "service", "description": nil,
				"assume_role_policy":    `{"Statement":[{"Action":"sts:AssumeRole","Effect":"Allow","Principal":{"Service":"ec2"}}]}`,
				"force_detach_policies": false, "max_session_duration": 3600,
				"tags": object{"env": "production", "team": "platform", "owner": "operations"},
			},
		}},
	}
	one, err := json.MarshalIndent(resource, "    ", "  ")
	require.NoError(b, err)
	resources := make([]any, size/len(one))
	for i := range resources {
		resources[i] = resource
	}
	state, err := json.MarshalIndent(object{"version": 4, "serial": 1, "outputs": entries, "resources": resources}, "", "  ")
	require.NoError(b, err)
	return state
}

func BenchmarkState(b *testing.B) {
	for _, megabytes := range []int{5, 50, 200} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			state := largeState(b, megabytes*1e6)
			measure := func(name string, read func() error) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					b.SetBytes(int64(len(state)))
					for b.Loop() {
						require.NoError(b, read())
					}
				})
			}
			measure("Parse", func() error {
				_, err := outputs.Parse(state)
				return err
			})
			measure("Unmarshal", func() error { return json.Unmarshal(state, new(map[string]any)) })
		})
	}
}
