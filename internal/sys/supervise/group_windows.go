package supervise

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/tfsafe/tfsafe/internal/sys/family"
)

// group is a program and its descendants, held in a job object. The job does not
// kill on close: when the host dies, Terraform runs on and saves its state.
type group struct {
	pid uint32
	job windows.Handle
}

func start(cmd *exec.Cmd, m mark) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	// Suspended, so that it can start no child before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED | consoleFlags()}
	if err := m.start(cmd); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	g := &group{pid: uint32(cmd.Process.Pid), job: job}
	if err := family.Adopt(job, g.pid); err != nil {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), windows.CloseHandle(job)
		return nil, err
	}
	return g, nil
}

func (g *group) interrupt() error { return sendBreak(g.pid) }

func (g *group) kill() { _ = windows.TerminateJobObject(g.job, 1) }

func (g *group) release() {}

func (g *group) close(mark) {
	g.kill()
	for deadline := time.Now().Add(sweepTimeout); g.active() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	_ = windows.CloseHandle(g.job)
}

func (g *group) active() bool {
	var info struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), nil)
	return err == nil && info.active > 0
}

func markInUse(*os.File) error { return nil }

// inUse asks for a handle that tolerates no writer.
func inUse(path string) bool {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err == nil {
		_ = windows.CloseHandle(handle)
	}
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}

func sweep(int, mark) {}
