package workcopy

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"path/filepath"
)

// maxLinksFollowed ends a loop of links in a file system that cannot tell one.
const maxLinksFollowed = 8

// overlay lists a file or tree of files. A link that leads out of them is followed,
// since nothing is around them in the copy.
func (l *lister) overlay(files fs.FS, name, module string, followed int) error {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return &fs.PathError{Op: "copy", Path: name, Err: fs.ErrInvalid}
	}
	if target, err := fs.ReadLink(files, name); err == nil && name != "." {
		if !l.followLinks && !path.IsAbs(target) && fs.ValidPath(path.Join(path.Dir(name), target)) && followed == 0 {
			return l.put(path.Join(module, name), entry{mode: fs.ModeSymlink, target: target})
		}
		followed++
	}
	info, err := fs.Stat(files, name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || followed > maxLinksFollowed {
		return err
	}
	e := diskEntry("", info)
	e.files = files
	e.name = name
	e.mode = e.mode.Type() | l.permissionsOf(e, info)
	if under, ok := l.entries[path.Join(module, name)]; !ok || !under.mode.IsDir() || !info.IsDir() {
		if ok && under.mode.IsDir() {
			return &fs.PathError{Op: "laying a file over the directory", Path: name, Err: fs.ErrExist}
		}
		if err := l.put(path.Join(module, name), e); err != nil || !info.IsDir() {
			return err
		}
	}
	children, err := fs.ReadDir(files, name)
	for _, child := range children {
		if err == nil && !l.ignores(child.Name()) {
			err = l.overlay(files, path.Join(name, child.Name()), module, followed)
		}
	}
	return err
}

// permissionsOf makes up the usual ones where a file system has none, as an embedded one.
func (l *lister) permissionsOf(e entry, info fs.FileInfo) fs.FileMode {
	given := info.Mode().Perm()
	hasModes := given != 0 && (given&0o222 != 0 || !info.ModTime().IsZero())
	if hasModes && !l.privateModes {
		return e.mode.Perm()
	}
	mode := fs.FileMode(0o644)
	if given&0o100 != 0 || info.IsDir() || hasShebang(e) {
		mode = 0o755
	}
	if l.privateModes {
		mode &= 0o700
	}
	return mode
}

func hasShebang(e entry) bool {
	file, err := e.open()
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 2))
	return bytes.Equal(head, []byte("#!"))
}
