package faults_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fakeserver/stateserver"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testservers"
	"github.com/tfsafe/tfsafe/outputs"
)

// awsModule has 20 resources. The cloud would refuse none of them a second time.
const awsModule = `
variable "generation" {}
provider "aws" { skip_credentials_validation = true }
resource "aws_vpc" "v" {
  count      = 2
  cidr_block = "10.0.0.0/16"
}
resource "aws_subnet" "s" {
  count      = 6
  vpc_id     = aws_vpc.v[count.index % 2].id
  cidr_block = "10.0.${count.index}.0/24"
}
resource "aws_security_group" "g" {
  count  = 4
  vpc_id = aws_subnet.s[count.index].vpc_id
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}
resource "aws_iam_role" "r" {
  count              = 4
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }] })
}
resource "aws_sns_topic" "t" {
  count = 4
  tags  = { role = aws_iam_role.r[count.index].name, group = aws_security_group.g[count.index].id }
}
`

func newAWSJob(t *testing.T, cloud *testservers.AWS) (job, *stateserver.Server) {
	j, server := newJob(t, testenv.Terraform(t))
	j.Module, j.Mirrors = awsModule, []string{testenv.LargeMirror(t)}
	maps.Copy(j.Env, cloud.Env())
	return j, server
}

// awsObjects lists the ids of the module's kinds of object, without the groups that come with a VPC.
func awsObjects(t *testing.T, cloud *testservers.AWS) []string {
	groups, names := cloud.List(t, "ec2", "DescribeSecurityGroups", "groupId"), cloud.List(t, "ec2", "DescribeSecurityGroups", "groupName")
	require.Len(t, names, len(groups))
	ids := slices.Concat(
		cloud.List(t, "ec2", "DescribeVpcs", "vpcId"), cloud.List(t, "ec2", "DescribeSubnets", "subnetId"),
		cloud.List(t, "iam", "ListRoles", "RoleName"), cloud.List(t, "sns", "ListTopics", "TopicArn"))
	for i, name := range names {
		if name != "default" {
			ids = append(ids, groups[i])
		}
	}
	return ids
}

func TestAWSEndsWithExactlyTheStatesObjects(t *testing.T) {
	testenv.Long(t)
	cloud := testservers.StartAWS(t)
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			j, _ := newAWSJob(t, cloud)
			before, random := awsObjects(t, cloud), rand.New(rand.NewPCG(seed, 5))
			moment, delay := int64(1+random.IntN(20)), time.Duration(random.IntN(50))*time.Millisecond
			var begun atomic.Int64
			e := et.New(t, j.Binary, func(c *tfsafe.Config) {
				*c = j.config(patience)
				c.OnEvent = func(_ context.Context, event tfsafe.Event) {
					if event.Resource.Stage == exec.Started && begun.Add(1) == moment {
						time.Sleep(delay)
						j.kill(isTerraform)
					}
				}
			})
			_, err := e.Deploy(t.Context(), j.deployment())
			et.RequireReason(t, tfsafe.ErrFailed, err)
			found := len(recovered(e))

			result := e.MustDeploy(t, j.deployment())
			t.Logf("killed at create %d: %d objects were recovered, and %d were left to create", moment, found, len(result.Plan.Changes))
			for _, change := range result.Plan.Changes {
				assert.Equal(t, exec.Create, change.Action, change.Address)
			}
			require.Len(t, result.Resources, 20)
			for _, resource := range result.Resources {
				id, err := outputs.Get[string](resource.Attributes, "id")
				require.NoError(t, err)
				before = append(before, id)
			}
			assert.ElementsMatch(t, before, awsObjects(t, cloud))
		})
	}
}

func TestARecoveredAWSObjectIsWhatTerraformWouldHaveSaved(t *testing.T) {
	testenv.Long(t)
	j, server := newAWSJob(t, testservers.StartAWS(t))
	requireRecoveredAsSaved(t, j.recording(t, patience), j.deployment(), server)
}
