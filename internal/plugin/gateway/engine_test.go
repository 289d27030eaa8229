package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func forced(t *testing.T, adjust ...func(*tfsafe.Config)) site {
	t.Parallel()
	return newSite(t, testenv.Terraform(t), "probe6", tfsafe.Always, adjust...)
}

func TestACrashKeepsItsTraceAndItsDoubt(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		s := newSite(t, binary, "probe6", tfsafe.Always)
		_, err := s.Deploy(t.Context(), s.module(thing("thing", "crash")))
		assert.Equal(t, []string{"probe_thing.crash"}, et.Incident(t, tfsafe.ErrOutcomeUnknown, err).Addresses)
		failed, ok := errors.AsType[*exec.Error](err)
		require.True(t, ok, "%v", err)
		assert.Contains(t, failed.StackTrace, "Stack trace from the terraform-provider-probe6 plugin")
		assert.Contains(t, failed.StackTrace, "panic: probe was told to crash")
		assert.Contains(t, failed.StackTrace, "main.thing.Create")
		assert.NotContains(t, s.Notices(), "gateway", "an apply never falls back")
	})
}

// The state gains an object between its check and the plan.
func TestATypeThatWasTrimmedAwayIsPlannedPlainly(t *testing.T) {
	testenv.EachProduct(t, func(t *testing.T, binary testenv.Binary) {
		var beforePlan func()
		s := newSite(t, binary, "probe5", tfsafe.Always, func(c *tfsafe.Config) {
			c.OnEvent = func(_ context.Context, e tfsafe.Event) {
				if e.Kind == tfsafe.EventPhaseStart && e.Phase == tfsafe.PhasePlan && beforePlan != nil {
					beforePlan()
				}
			}
		})
		s.MustDeploy(t, s.module(thing("thing", "a")))
		beforePlan = func() {
			state, err := os.ReadFile(s.state)
			require.NoError(t, err)
			next := strings.NewReplacer("probe_thing", "probe_other", `"serial": `, `"serial": 1`, `"serial":`, `"serial":1`).Replace(string(state))
			require.NoError(t, os.WriteFile(s.state, []byte(next), 0o600))
			beforePlan = nil
		}
		d := s.module(thing("thing", "a"))
		d.Diff = true
		d.Approve = func(context.Context, *tfsafe.Plan) error { return nil }
		assert.Equal(t, []string{"create probe_thing.a", "delete probe_other.a"}, et.Actions(s.MustDeploy(t, d).Plan.Changes))
		assert.Contains(t, s.Notices(), "planning again without the provider gateway")
	})
}

func TestOnlyADoubtfulFailureIsPlannedTwice(t *testing.T) {
	s := forced(t)
	_, err := s.Observe(t.Context(), s.module(`resource "probe_thing" "a" {}`))
	require.ErrorContains(t, err, `"name" is required`)
	assert.NotContains(t, s.Notices(), "gateway")

	_, err = s.Observe(t.Context(), s.module(thing("othr", "a")))
	require.ErrorContains(t, err, `Did you mean "probe_other"`, "which takes the whole schema")
	assert.Contains(t, s.Notices(), "since Terraform missed a type")

	require.NoError(t, os.WriteFile(s.log+".broken", nil, 0o600))
	_, err = s.Observe(t.Context(), s.module(thing("thing", "a")))
	require.ErrorContains(t, err, "failed to instantiate provider")
	assert.Contains(t, s.Notices(), "since a provider did not respond")
}

func TestADamagedCacheIsRebuiltAtOnce(t *testing.T) {
	s := forced(t)
	d := s.module(thing("thing", "a"))
	s.MustObserve(t, d)
	path := s.schemas("cache")[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for name, damaged := range map[string][]byte{
		"emptied": nil, "halved": whole[:len(whole)/2], "garbled": bytes.Repeat([]byte("x"), len(whole)),
	} {
		require.NoError(t, os.WriteFile(path, damaged, 0o644))
		assert.True(t, s.MustObserve(t, d).Plan.HasChanges(), name)
		assert.NotContains(t, s.Notices(), "gateway", name)
		rebuilt, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Len(t, rebuilt, len(whole), name)
		assert.NotEqual(t, damaged, rebuilt, name)
	}
}

func TestTheCacheGoesWithTheRunsIfItMust(t *testing.T) {
	s := forced(t)
	require.NoError(t, os.WriteFile(filepath.Join(s.Config.Dir, "cache"), nil, 0o600))
	s.MustObserve(t, s.module(thing("thing", "a")))
	assert.NotContains(t, s.Notices(), "gateway")
	assert.Len(t, s.schemas("runs/.cache"), 1)
}

func TestASchemaIsFetchedOnceForAllRuns(t *testing.T) {
	s := forced(t)
	observe := func(i int) {
		d := s.module(thing("thing", "a"))
		d.ID, d.Backend, d.Env["TOKEN"] = fmt.Sprint("id", i), backend.Local(""), fmt.Sprint("token", i)
		_, err := s.Observe(t.Context(), d)
		assert.NoError(t, err)
	}
	var runs sync.WaitGroup
	for i := range 3 {
		runs.Go(func() { observe(i) })
	}
	runs.Wait()
	cold := s.starts()
	observe(3)
	assert.Equal(t, 3*s.starts()+1, cold)
}

func TestASchemaThatDependsOnTheEnvironmentIsNotShared(t *testing.T) {
	s := forced(t)
	d := s.module("provider \"probe\" {}\n" + thing("thing", "a"))
	d.Env["PROBE_NEEDS_REGION"] = "true"
	_, err := s.Observe(t.Context(), d)
	require.ErrorContains(t, err, `"region" is required`)
	d.Env["PROBE_NEEDS_REGION"] = "false"
	s.MustObserve(t, d)
}

func TestInstallStoresSchemasForAnyPod(t *testing.T) {
	s := forced(t)
	d := s.module("provider \"probe\" {}\n" + thing("thing", "a"))
	d.Env["PROBE_NEEDS_REGION"] = "true"
	_, err := s.Install(t.Context(), d)
	require.NoError(t, err)
	stored := s.schemas("cache")
	require.NotEmpty(t, stored)

	// A login that the image lacks is no reason to ask the provider.
	inPod := s.module(`provider "probe" { region = "north" }` + "\n" + thing("thing", "a"))
	maps.Copy(inPod.Env, map[string]string{"PROBE_NEEDS_REGION": "true", "PROBE_TOKEN": "some-token", "WEB_SERVICE_PORT": "1"})
	s.MustDeploy(t, inPod)
	assert.Equal(t, stored, s.schemas("cache"))
	assert.NotContains(t, s.Notices(), "schema")

	// This variable makes an argument optional, which the stored schema cannot know.
	d.Env["PROBE_REGION"] = "north"
	s.MustObserve(t, d)
	assert.Contains(t, s.Notices(), "a schema that was stored for another environment")
	s.MustObserve(t, d)
	assert.NotContains(t, s.Notices(), "schema")
}

func TestTheEscapeHatchGetsEveryType(t *testing.T) {
	s := forced(t)
	_, err := s.WithTerraform(t.Context(), s.module(thing("thing", "a")), func(tf *tfexec.Terraform, _ string) error {
		schemas, err := tf.ProvidersSchema(t.Context())
		if err == nil {
			assert.Len(t, schemas.Schemas["example.com/test/probe6"].ResourceSchemas, 3)
		}
		return err
	})
	require.NoError(t, err)
}

func TestASmallProviderIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Terraform(t), "probe6", tfsafe.Auto)
	s.MustObserve(t, s.module(thing("thing", "a")))
	assert.Empty(t, s.schemas("cache"))
	assert.NotContains(t, s.Notices(), "gateway")
}

func TestWithoutALauncherOnlyALargeProviderIsWorthANotice(t *testing.T) {
	t.Parallel()
	binary, probe := testenv.Terraform(t), probePath(t, "probe6")
	if os.Getenv(noLauncher) == "" {
		cmd := osexec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), noLauncher+"=1")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS")
		return
	}
	small := newSite(t, binary, "probe6", tfsafe.Auto)
	small.MustObserve(t, small.module(thing("thing", "a")))
	assert.NotContains(t, small.Notices(), "gateway")

	program, err := os.ReadFile(probe)
	require.NoError(t, err)
	mirror := t.TempDir()
	padded := filepath.Join(mirror, "example.com/test/padded", small.version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-padded")
	require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(padded), 0o700), os.WriteFile(padded, program, 0o700), os.Truncate(padded, 41<<20)))
	large := newSite(t, binary, "padded", tfsafe.Auto, func(c *tfsafe.Config) {
		c.Dir, c.Install.ProviderMirrors = t.TempDir(), []string{mirror}
	})
	assert.True(t, large.MustObserve(t, large.module(thing("thing", "a"))).Plan.HasChanges())
	assert.Contains(t, large.Notices(), "running example.com/test/padded at plain speed")

	always := newSite(t, binary, "probe6", tfsafe.Always)
	_, err = always.Observe(t.Context(), always.module(thing("thing", "a")))
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "tfsafe.Main()")
}

func TestAnUnknownModeIsRefused(t *testing.T) {
	_, err := tfsafe.New(tfsafe.Config{Dir: t.TempDir(), Gateway: "off"})
	et.RequireReason(t, tfsafe.ErrInvalid, err)
	assert.ErrorContains(t, err, "Never")
}
