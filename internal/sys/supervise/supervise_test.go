package supervise_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tfsafe/tfsafe/internal/sys/filelock"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

const (
	patience = 2 * time.Minute
	tick     = 10 * time.Millisecond
)

// TestMain lets the test binary play the supervised program.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "play" {
		play(os.Args[2], os.Args[3:])
		return
	}
	goleak.VerifyTestMain(m)
}

func play(role string, args []string) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	switch role {
	case "long-lines":
		fmt.Print(strings.Repeat("x", 5<<20), "\nafter\nunfinished")
		os.Exit(3)
	case "wait-for": // as many signals as its argument has letters
		fmt.Println("ready")
		for range args[0] {
			<-signals
		}
		time.Sleep(time.Duration(len(args[0])) * 100 * time.Millisecond)
		fmt.Println("extra signals:", len(signals))
	case "hold": // a lock, which shows that it is alive
		if _, err := filelock.Lock(context.Background(), args[0], 0o600); err == nil {
			fmt.Println("ready")
			time.Sleep(patience)
		}
	case "leave-child":
		child := exec.Command(os.Args[0], "play", "hold", args[0])
		detach(child, args[1] == "detached")
		child.Stderr = os.Stderr
		pipe, _ := child.StdoutPipe()
		if child.Start() == nil {
			n, _ := pipe.Read(make([]byte, 5))
			fmt.Println("child said", n)
		}
	case "host":
		// LOG GRACE ARGS...; a byte on standard input cancels the run.
		c := command(supervise.Log(args[0]), args[2:]...)
		c.Grace, _ = time.ParseDuration(args[1])
		c.OnLine = func([]byte) { fmt.Println() }
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func() {
			if n, _ := os.Stdin.Read(make([]byte, 1)); n > 0 {
				cancel()
			}
		}()
		_, _ = supervise.Run(ctx, c)
	case "stubborn": // names each signal, and never stops by itself
		fmt.Println("ready")
		time.AfterFunc(patience, func() { os.Exit(1) })
		for signal := range signals {
			fmt.Println(signal)
		}
	default:
		playOnThisSystem(role, args)
	}
}

func command(log supervise.Log, args ...string) supervise.Command {
	self, _ := os.Executable()
	return supervise.Command{
		Path: self, Args: append([]string{"play"}, args...), Log: log, Grace: patience,
		Env: append(os.Environ(), "GORACE=atexit_sleep_ms=0"),
	}
}

func newLog(t *testing.T) supervise.Log { return supervise.Log(filepath.Join(t.TempDir(), "log")) }

func stdout(log supervise.Log) string {
	data, _ := os.ReadFile(log.Stdout())
	return string(data)
}

func TestLinesHaveNoLengthLimit(t *testing.T) {
	c := command(newLog(t), "long-lines")
	var lengths []int
	c.OnLine = func(line []byte) { lengths = append(lengths, len(line)) }
	result, err := supervise.Run(t.Context(), c)
	require.NoError(t, err)
	assert.Equal(t, 3, result.ExitCode)
	assert.Equal(t, []int{5 << 20, len("after"), len("unfinished")}, lengths)
}

func TestCancelEscalatesOnlyAsFarAsNeeded(t *testing.T) {
	for signals, want := range map[string]supervise.Stop{
		"a": supervise.Interrupted, "ab": supervise.InterruptedTwice, "abc": supervise.Killed,
	} {
		t.Run(signals, func(t *testing.T) {
			t.Parallel()
			if want != supervise.Killed {
				testenv.Unix(t)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			c := command(newLog(t), "wait-for", signals)
			c.Grace = 4 * time.Second
			c.OnLine = func([]byte) {
				assert.True(t, ctx.Err() != nil || c.Log.Running())
				cancel()
			}
			result, err := supervise.Run(ctx, c)
			require.NoError(t, err)
			assert.Equal(t, want, result.Stop)
			assert.False(t, c.Log.Running())
		})
	}
}

func TestChildrenDoNotOutliveTheRun(t *testing.T) {
	for _, kind := range childKinds {
		lock := filepath.Join(t.TempDir(), "lock")
		c := command(newLog(t), "leave-child", lock, kind)
		_, err := supervise.Run(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, "child said 5\n", stdout(c.Log))
		unlock, err := filelock.TryLock(lock, 0o600)
		require.NoError(t, err)
		require.NotNil(t, unlock, "the %s child is alive", kind)
		unlock()
	}
}

func TestCancelAtAnyMomentLeavesNothing(t *testing.T) {
	testenv.Unix(t)
	random := rand.New(rand.NewPCG(1, 2))
	log := newLog(t)
	for i := range 200 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(1+i*100))*time.Microsecond)
		result, err := supervise.Run(ctx, command(log, "wait-for", ""))
		cancel()
		if err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.LessOrEqual(t, result.Stop, supervise.Interrupted)
		require.False(t, log.Running())
		requireNoChildren(t)
	}
}

func TestAPanicInTheCallbackStopsTheProgram(t *testing.T) {
	testenv.Unix(t)
	c := command(newLog(t), "wait-for", "a")
	c.OnLine = func([]byte) { panic("the caller's fault") }
	assert.Panics(t, func() { _, _ = supervise.Run(t.Context(), c) })
	assert.Equal(t, "ready\nextra signals: 0\n", stdout(c.Log))
}

func TestTheSealFollowsTheLastOutput(t *testing.T) {
	c := command(newLog(t), "wait-for", "")
	c.Seal = "sealed\n"
	_, err := supervise.Run(t.Context(), c)
	require.NoError(t, err)
	assert.Equal(t, "ready\nextra signals: 0\nsealed\n", stdout(c.Log))
}

func TestALogThatWasCutShowsAGapBeforeTheSeal(t *testing.T) {
	testenv.Unix(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := command(newLog(t), "wait-for", "a")
	c.Seal = "sealed\n"
	c.OnLine = func(line []byte) {
		if string(line) == "ready" {
			assert.NoError(t, os.Truncate(c.Log.Stdout(), 0))
			cancel()
		}
	}
	_, err := supervise.Run(ctx, c)
	require.NoError(t, err)
	assert.Equal(t, "\x00\x00\x00\x00\x00\x00extra signals: 0\nsealed\n", stdout(c.Log))
}

func TestAProgramThatNeverRanIsKnownAsSuch(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := supervise.Run(canceled, command(newLog(t), "wait-for", ""))
	assert.ErrorIs(t, err, supervise.ErrNotStarted)
	assert.ErrorIs(t, err, context.Canceled)

	missing := command(newLog(t))
	missing.Path, missing.Seal = missing.Path+"-missing", "sealed\n"
	for _, c := range []supervise.Command{missing, command(newLog(t)+"/no/directory", "wait-for", "")} {
		_, err = supervise.Run(t.Context(), c)
		assert.ErrorIs(t, err, supervise.ErrNotStarted)
		assert.Empty(t, stdout(c.Log))
		assert.False(t, c.Log.Running())
	}
}

func TestOutOfTimeIsOneInterruptAndAKill(t *testing.T) {
	testenv.Unix(t)
	t.Parallel()
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	c := command(newLog(t), "stubborn")
	c.OnLine = func([]byte) { cancel(supervise.ErrOutOfTime) }
	result, err := supervise.Run(ctx, c)
	require.NoError(t, err)
	assert.Equal(t, supervise.Killed, result.Stop)
	assert.Equal(t, "ready\ninterrupt\n", stdout(c.Log))
}
