package workcopy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"

	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// Windows has no modes to speak of, and lets few users make links.
const onWindows = runtime.GOOS == "windows"

// entry is a file, directory or link to copy.
type entry struct {
	// path is where it is on disk. If that is empty, it is name in files.
	path  string
	files fs.FS
	name  string

	// mode has the type, and the permissions that the copy is to have.
	mode     fs.FileMode
	size     int64
	modified time.Time
	// target is a link's.
	target string
	// stamp is that of the file on disk as it was listed.
	stamp pkgstore.Stamp
	// optional is set outside the module, where the caller may have files that it has no use for.
	optional bool
}

// diskEntry leaves the owner the rights that it takes to keep a copy up to date.
func diskEntry(path string, info fs.FileInfo) entry {
	e := entry{path: path, mode: info.Mode().Type() | info.Mode().Perm() | 0o400, size: info.Size(), modified: info.ModTime(), stamp: pkgstore.StampFrom(info)}
	switch {
	case info.IsDir():
		e.mode |= 0o700
	case e.isLink():
		e.target, _ = os.Readlink(path) // a link to nothing fails to be copied
	}
	return e
}

func (e entry) isLink() bool { return e.mode&fs.ModeSymlink != 0 }

// canDoWithout reports whether the copy goes on without an entry that has gone, or may not be read.
func (e entry) canDoWithout(err error) bool {
	return e.optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
}

func (e entry) open() (fs.File, error) {
	if e.path == "" {
		return e.files.Open(e.name)
	}
	return os.Open(e.path)
}

// checksum returns that of the content, a space, and the mode.
func (e entry) checksum() (string, error) {
	file, err := e.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	if onWindows {
		e.mode = 0
	}
	return fmt.Sprintf("%x %o", hash.Sum(nil), e.mode), err
}

// checksumOf is empty for all but a regular file.
func checksumOf(path string) string {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	sum, _ := entry{path: path, mode: info.Mode().Perm()}.checksum()
	return sum
}

// isAt reports whether a directory or link needs no copying.
func (e entry) isAt(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != e.mode.Type() {
		return false
	}
	return diskEntry(path, info).target == e.target && (e.isLink() || onWindows || info.Mode().Perm() == e.mode.Perm())
}

// copyTo makes a new file, and so leaves the kept copy's link to the old one alone.
func (e entry) copyTo(tree *os.Root, name string) error {
	if info, err := tree.Lstat(name); err == nil && (!info.IsDir() || !e.mode.IsDir()) {
		if err := tree.RemoveAll(name); err != nil {
			return err
		}
	} else if err := tree.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	switch {
	case e.isLink():
		defer setLinkTime(filepath.Join(tree.Name(), name), e.modified)
		return tree.Symlink(e.target, name)
	case e.mode.IsDir():
		return errors.Join(tree.MkdirAll(name, 0o700), tree.Chmod(name, e.mode.Perm()))
	}
	from, err := e.open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := tree.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if !onWindows {
		err = errors.Join(err, to.Chmod(e.mode))
	}
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	return tree.Chtimes(name, e.modified, e.modified)
}
