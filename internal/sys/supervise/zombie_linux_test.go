package supervise_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// inContainer runs the test again as process 1 of new namespaces, and body there.
func inContainer(t *testing.T, body func(*testing.T), env ...string) {
	if os.Getpid() == 1 && os.Getenv("IN_TEST_CONTAINER") != "" {
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			t.Skip("cannot mount /proc:", err)
		}
		body(t)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "IN_TEST_CONTAINER=1"), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("this system allows no namespaces: %v %s", err, output)
	}
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func playOnThisSystem(role string, args []string) {
	if role != "litter" {
		return
	}
	// The supervisor sets the limit just after the start, and a test must not race it.
	for limit := (unix.Rlimit{Cur: unix.RLIM_INFINITY}); limit.Cur == unix.RLIM_INFINITY; time.Sleep(tick) {
		_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
	}
	// Children in and out of the session, ended and alive, none with the environment.
	for _, detached := range []bool{false, true} {
		for _, script := range []string{"exit", "sleep 120 & sleep 120"} {
			child := exec.Command("/bin/sh", "-c", script)
			child.Env = []string{"PATH=" + os.Getenv("PATH")}
			detach(child, detached)
			if err := child.Start(); err != nil {
				panic(err)
			}
			for script == "exit" && !isZombie(child.Process.Pid) {
				time.Sleep(tick)
			}
		}
	}
	play(args[0], args[1:])
}

func isZombie(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return bytes.Contains(stat, []byte(") Z "))
}

func TestProcessOneIsLeftNoZombieAndKeepsItsOwnChildren(t *testing.T) {
	inContainer(t, func(t *testing.T) {
		for name, run := range map[string]func(){
			"a supervised program": func() {
				result, err := supervise.Run(t.Context(), command(newLog(t), "litter", "wait-for", ""))
				require.NoError(t, err)
				require.Zero(t, result.ExitCode)
			},
			"a short program": func() {
				require.NoError(t, supervise.RunShort(exec.Command(os.Args[0], "play", "litter", "wait-for", "")))
			},
			"an orphan that stops": func() {
				log := newLog(t)
				startHost(t, log, patience, "litter", "wait-for", "a").die(t)
				require.NoError(t, log.Wait(t.Context()))
			},
			"an orphan that is killed": func() {
				log := newLog(t)
				startHost(t, log, patience, "litter", "stubborn").die(t)
				setNote(t, log, overdue)
				require.NoError(t, log.Wait(t.Context()))
			},
		} {
			fmt.Println("after", name)
			own := exec.Command("/bin/sh", "-c", "exit 7")
			detach(own, true) // so that it looks just like an orphan
			require.NoError(t, own.Start())
			require.Eventually(t, func() bool { return isZombie(own.Process.Pid) }, patience, tick)
			run()
			assert.EqualError(t, own.Wait(), "exit status 7")
			requireNoChildren(t)
		}
	})
}
