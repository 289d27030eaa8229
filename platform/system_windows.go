package platform

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows/registry"
)

func setCommandLine(cmd *exec.Cmd, line string) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
}

// registeredGit returns the directories that Git's installer has recorded.
func registeredGit() (roots []string) {
	for _, hive := range []registry.Key{registry.CURRENT_USER, registry.LOCAL_MACHINE} {
		key, err := registry.OpenKey(hive, `SOFTWARE\GitForWindows`, registry.QUERY_VALUE)
		if err != nil {
			continue
		}
		if root, _, err := key.GetStringValue("InstallPath"); err == nil {
			roots = append(roots, root)
		}
		_ = key.Close()
	}
	return roots
}
