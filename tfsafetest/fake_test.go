package tfsafetest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/tfsafetest"
)

var deployment = tfsafe.Deployment{ID: "db", Source: "./db"}

func TestTheFakePlaysEveryReason(t *testing.T) {
	for terminal, sentinels := range map[bool][]error{
		true: {
			tfsafe.ErrInvalid, tfsafe.ErrVersionMismatch, tfsafe.ErrBadSignature, tfsafe.ErrNoWorkspaces, tfsafe.ErrBackendChanged,
			tfsafe.ErrStateOwned, tfsafe.ErrStateLost, tfsafe.ErrOutcomeUnknown, tfsafe.ErrRefused, tfsafe.ErrNoInterpreter,
			tfsafe.ErrOutputMissing, tfsafe.ErrOutputMismatch,
		},
		false: {
			tfsafe.ErrNotReady, tfsafe.ErrCorruptBinary, tfsafe.ErrDownloadFailed, tfsafe.ErrCorruptProvider, tfsafe.ErrBackendUnreachable,
			tfsafe.ErrStateLocked, tfsafe.ErrStateNotSaved, tfsafe.ErrCanceled, tfsafe.ErrFailed,
		},
	} {
		for _, sentinel := range sentinels {
			var fake tfsafetest.Fake
			d := deployment
			fake.Fail(d.ID, sentinel)
			_, err := fake.Deploy(t.Context(), d)
			require.ErrorIs(t, err, sentinel)
			assert.Equal(t, sentinel.Error(), tfsafe.Reason(err))
			assert.Equal(t, terminal, tfsafe.IsTerminal(err), sentinel)

			if incident, ok := errors.AsType[*tfsafe.IncidentError](err); ok {
				d.Accept = []string{incident.Token}
			} else {
				fake.Fail(d.ID, nil)
			}
			_, err = fake.Deploy(t.Context(), d)
			require.NoError(t, err)
			assert.Equal(t, []tfsafetest.Call{{"Deploy", deployment}, {"Deploy", d}}, fake.Calls())
		}
	}
}

func TestASlowRunEndsWithItsContext(t *testing.T) {
	fake := tfsafetest.Fake{Delay: time.Hour}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := fake.Deploy(ctx, deployment)
	et.RequireReason(t, tfsafe.ErrCanceled, err)
}

func TestANewFakeNoticesAnOldReceipt(t *testing.T) {
	result, err := new(tfsafetest.Fake).Deploy(t.Context(), deployment)
	require.NoError(t, err)
	d := deployment
	d.Receipt = result.Receipt
	_, err = new(tfsafetest.Fake).Deploy(t.Context(), d)
	et.RequireReason(t, tfsafe.ErrStateLost, err)
}

func TestTheServersCarryARealDeployment(t *testing.T) {
	binary, server := testenv.Terraform(t), tfsafetest.NewStateServer(t)
	engine, err := tfsafe.New(tfsafe.Config{Dir: t.TempDir(), Install: tfsafetest.ServeRelease(t, "", binary.Version, binary.Path)})
	require.NoError(t, err)
	d := tfsafe.Deployment{ID: "hello", Source: "../examples/hello", Backend: server.Backend("hello")}
	deploy := func() error {
		_, err := engine.Deploy(t.Context(), d)
		return err
	}

	server.DropConnections()
	et.RequireReason(t, tfsafe.ErrBackendUnreachable, deploy())
	server.RefuseWrites()
	et.RequireReason(t, tfsafe.ErrStateNotSaved, deploy())
	server.Recover()
	require.NoError(t, deploy())
	assert.Equal(t, []string{"hello", "hello.tfsafe"}, server.Names())
	assert.Contains(t, string(server.State("hello")), "Hello, world!")

	server.Lock("hello", "dead-run")
	lock, _ := errors.AsType[*exec.LockError](deploy())
	assert.Equal(t, "dead-run", lock.ID)
}
