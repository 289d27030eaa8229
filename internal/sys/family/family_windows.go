package family

import (
	"os"
	"os/exec"

	"golang.org/x/sys/windows"
)

// Family is a program and its descendants, held in a job object.
type Family struct{ job windows.Handle }

// Start starts the command.
func Start(cmd *exec.Cmd) (*Family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &windows.SysProcAttr{}
	}
	// It is suspended so that it can start no child before it is in the job.
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	if err := Adopt(job, uint32(cmd.Process.Pid)); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = windows.CloseHandle(job)
		return nil, err
	}
	return &Family{job}, nil
}

// Adopt puts a suspended process into a job, and lets it run.
func Adopt(job windows.Handle, pid uint32) error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	process, err := windows.OpenProcess(access, false, pid)
	if err != nil {
		return os.NewSyscallError("OpenProcess", err)
	}
	defer windows.CloseHandle(process) //nolint:errcheck // nothing to do about it
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return os.NewSyscallError("AssignProcessToJobObject", err)
	}
	resume := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
	if status, _, _ := resume.Call(uintptr(process)); status != 0 {
		return os.NewSyscallError("NtResumeProcess", windows.NTStatus(status))
	}
	return nil
}

// Kill ends all members at once.
func (f *Family) Kill() { _ = windows.TerminateJobObject(f.job, 1) }

// KillRest is Kill for a family whose first member has been waited for.
func (f *Family) KillRest() { f.Kill() }

// WhenGone calls cleanUp. Windows does not wait for the members that live on.
func (f *Family) WhenGone(cleanUp func()) {
	_ = windows.CloseHandle(f.job)
	cleanUp()
}
