package supervise

import (
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32 = windows.NewLazySystemDLL("kernel32.dll")
	// consoleMu is held while the host looks at its console, or borrows a program's.
	consoleMu sync.Mutex
)

func hasConsole() bool {
	var first uint32
	count, _, _ := kernel32.NewProc("GetConsoleProcessList").Call(uintptr(unsafe.Pointer(&first)), 1)
	return count > 0
}

// consoleFlags gives a program a console without a window, if the host has none to share.
// An interrupt travels only through a console.
func consoleFlags() uint32 {
	consoleMu.Lock()
	defer consoleMu.Unlock()
	if hasConsole() {
		return 0
	}
	return windows.CREATE_NO_WINDOW
}

// sendBreak interrupts the process group that pid leads. A host without a console, such as
// a service, joins the program's for that moment.
func sendBreak(pid uint32) error {
	consoleMu.Lock()
	defer consoleMu.Unlock()
	if !hasConsole() {
		if ok, _, err := kernel32.NewProc("AttachConsole").Call(uintptr(pid)); ok == 0 {
			return os.NewSyscallError("AttachConsole", err)
		}
		defer kernel32.NewProc("FreeConsole").Call() //nolint:errcheck // it is attached
	}
	return os.NewSyscallError("GenerateConsoleCtrlEvent", windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, pid))
}
