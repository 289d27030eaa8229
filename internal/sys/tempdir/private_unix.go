//go:build unix

package tempdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// staleAfter spares a socket that is not yet listening, and most live ones a connection.
const staleAfter = time.Hour

// ForSockets returns a directory that passes [CheckPrivate], under the first of the parents that can
// have one. It is empty if none can. All of a user's runs share the directory, so it is never
// removed, but the sockets that killed processes have left in it are.
func ForSockets(parents ...string) string {
	for _, parent := range parents {
		resolved, err := filepath.EvalSymlinks(parent)
		if err != nil || checkAncestors(resolved) != nil {
			continue
		}
		dir := filepath.Join(resolved, "tfsafe-sockets-"+strconv.Itoa(os.Geteuid()))
		if len(dir) > maxLength {
			continue
		}
		if MakePrivate(dir) == nil && holdsSockets(dir) {
			removeStaleSockets(dir)
			return dir
		}
	}
	return ""
}

// MakePrivate is like [CheckPrivate], and first makes the directory if it is missing, as after a cleaning of /tmp.
func MakePrivate(dir string) error {
	_ = os.Mkdir(dir, 0o700) // The check tells.
	return CheckPrivate(dir)
}

// CheckPrivate returns nil if no user but this one and root can enter dir, or have its path lead elsewhere.
func CheckPrivate(dir string) error {
	info, owner, err := directory(dir)
	if err != nil {
		return err
	}
	if owner != os.Geteuid() || info.Mode().Perm() != 0o700 {
		return fmt.Errorf("%s is not for this user alone", dir)
	}
	return checkAncestors(filepath.Dir(dir))
}

// checkAncestors returns nil if no other user can replace an entry of this user's in dir, or dir itself.
func checkAncestors(dir string) error {
	info, owner, err := directory(dir)
	if err != nil {
		return err
	}
	isTrusted := owner == 0 || owner == os.Geteuid()
	isShared := info.Mode().Perm()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0
	if !isTrusted || isShared {
		return fmt.Errorf("another user can replace what is in %s", dir)
	}
	if dir == "/" {
		return nil
	}
	return checkAncestors(filepath.Dir(dir))
}

// directory refuses a link, and a path whose ancestors cannot be read off its text.
func directory(path string) (info fs.FileInfo, owner int, err error) {
	if !filepath.IsAbs(path) || filepath.Clean(path) != path {
		return nil, 0, fmt.Errorf("%q is no absolute path in its shortest form", path)
	}
	if info, err = os.Lstat(path); err != nil {
		return nil, 0, err
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	if !known || !info.IsDir() {
		return nil, 0, fmt.Errorf("%s is no directory", path)
	}
	return info, int(stat.Uid), nil
}

// holdsSockets tries one, since not every file system can have them.
func holdsSockets(dir string) bool {
	listener, err := net.Listen("unix", filepath.Join(dir, "trial"+rand.Text()[:11]))
	return err == nil && listener.Close() == nil
}

func removeStaleSockets(dir string) {
	entries, _ := os.ReadDir(dir) // the next call tries again
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Type() != fs.ModeSocket || time.Since(info.ModTime()) < staleAfter {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		conn, err := net.DialTimeout("unix", path, time.Second)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
}
