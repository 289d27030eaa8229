package tools

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// eachPath acts on every operand, and reports those for which that fails.
func (t *tool) eachPath(spec string, act func(o options, path string) error) error {
	o, err := t.parseOperands(spec, 1)
	if err != nil {
		return err
	}
	for _, name := range o.operands {
		t.warn(act(o, t.path(name)))
	}
	return nil
}

func mkdir(t *tool) error {
	return t.eachPath("p,parents", func(o options, path string) error {
		if o.has("p") {
			return os.MkdirAll(path, 0o777)
		}
		return os.Mkdir(path, 0o777)
	})
}

func rmdir(t *tool) error {
	return t.eachPath("", func(_ options, path string) error {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			return errors.New(path + " is not a directory")
		}
		return os.Remove(path)
	})
}

func touch(t *tool) error {
	return t.eachPath("", func(_ options, path string) error {
		now := time.Now()
		if err := os.Chtimes(path, now, now); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.WriteFile(path, nil, 0o666)
	})
}

func rm(t *tool) error {
	o, err := t.parse("f,force r,R,recursive")
	if err != nil {
		return err
	}
	if len(o.operands) == 0 && !o.has("f") {
		return errNoOperand
	}
	for _, name := range o.operands {
		path := t.path(name)
		info, err := os.Lstat(path)
		switch base, clean := filepath.Base(name), filepath.Clean(path); {
		case errors.Is(err, fs.ErrNotExist) && o.has("f"):
		case err != nil:
			t.warn(err)
		case base == "." || base == ".." || filepath.Dir(clean) == clean:
			t.warn(errors.New("refusing to remove " + name))
		case info.IsDir() && !o.has("r"):
			t.warn(errors.New(name + " is a directory"))
		default:
			t.warn(os.RemoveAll(path))
		}
	}
	return nil
}

func mktemp(t *tool) error {
	o, err := t.parse("d,directory t p= q,quiet")
	if err != nil {
		return err
	}
	if len(o.operands) > 1 {
		return errors.New("too many templates")
	}
	template := append(o.operands, "tmp.XXXXXXXXXX")[0]
	if len(o.operands) == 0 || o.has("t") || o.has("p") {
		dir := cmp.Or(o.value("p", ""), t.getenv("TMPDIR"), MapTemp("/tmp"))
		template = strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/" + template
	}
	end := strings.LastIndex(template, "X") + 1
	prefix := strings.TrimRight(template[:end], "X")
	if end-len(prefix) < 3 {
		return errors.New("too few X's in the template")
	}
	for range 100 {
		random := strings.Repeat(rand.Text(), 1+len(template)/26)
		name := prefix + random[:end-len(prefix)] + template[end:]
		if err = createPrivate(t.path(name), o.has("d")); err == nil {
			return t.print(name, "\n")
		} else if !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

func createPrivate(path string, isDir bool) error {
	if isDir {
		return os.Mkdir(path, 0o700)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// transfer acts on each source, with the path that it is to have.
func (t *tool) transfer(spec string, act func(o options, from, to string) error) error {
	o, err := t.parseOperands(spec, 2)
	if err != nil {
		return err
	}
	sources, target := o.operands[:len(o.operands)-1], t.path(o.operands[len(o.operands)-1])
	info, err := os.Stat(target)
	intoDir := err == nil && info.IsDir()
	if len(sources) > 1 && !intoDir {
		return errors.New(target + " is not a directory")
	}
	for _, source := range sources {
		to := target
		if intoDir {
			to = HostPath(target, filepath.Base(source))
		}
		err := act(o, t.path(source), to)
		if _, refused := errors.AsType[*UnsupportedError](err); refused {
			return err
		}
		t.warn(err)
	}
	return nil
}

func cp(t *tool) error {
	return t.transfer("r,R,recursive f,force", func(o options, from, to string) error {
		if !o.has("r") {
			return copyFile(from, to)
		}
		if strings.HasPrefix(filepath.Clean(to), filepath.Clean(from)+string(filepath.Separator)) {
			return errors.New("cannot copy a directory into itself")
		}
		return copyTree(from, to)
	})
}

func mv(t *tool) error {
	return t.transfer("f,force", func(_ options, from, to string) error {
		err := os.Rename(from, to)
		if !isCrossDevice(err) {
			return err
		}
		if info, err := os.Lstat(from); err != nil || !info.Mode().IsRegular() {
			return t.unsupported("of a directory or link to another file system")
		}
		if err := copyFile(from, to); err != nil {
			return err
		}
		return os.Remove(from)
	})
}

func copyTree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !info.IsDir():
		return copyFile(from, to)
	}
	if err := os.Mkdir(to, info.Mode().Perm()|0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = errors.Join(err, copyTree(HostPath(from, entry.Name()), HostPath(to, entry.Name())))
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New(from + " is a directory")
	}
	if existing, err := os.Stat(to); err == nil && os.SameFile(info, existing) {
		return fmt.Errorf("%s and %s are the same file", from, to)
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

var symbolicMode = regexp.MustCompile(`^([ugoa]*)([-+=])([rwx]+)$`)

func chmod(t *tool) error {
	if len(t.Args) < 2 {
		return errNoOperand
	}
	set, cleared, ok := parseMode(t.Args[0])
	if !ok {
		return t.unsupported("%s", t.Args[0])
	}
	t.Args = t.Args[1:]
	return t.eachPath("", func(_ options, path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode()&^cleared|set)
	})
}

func parseMode(text string) (set, cleared fs.FileMode, ok bool) {
	if octal, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(octal), 0o777, true
	}
	m := symbolicMode.FindStringSubmatch(text)
	if m == nil {
		return 0, 0, false
	}
	bits := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	var who, what fs.FileMode
	for _, letter := range m[1] {
		who |= bits[letter]
	}
	for _, letter := range m[3] {
		what |= bits[letter]
	}
	what &= cmp.Or(who, 0o755) // the usual umask
	switch m[2] {
	case "+":
		return what, 0, true
	case "-":
		return 0, what, true
	}
	return what, cmp.Or(who, 0o777), true
}

// ls lists one directory, or names files, as it does into a pipe.
func ls(t *tool) error {
	t.trouble = 2
	o, err := t.parse("1 A,almost-all d,directory")
	if err != nil {
		return err
	}
	if len(o.operands) == 0 {
		o.operands = []string{"."}
	}
	var names []string
	for _, name := range o.operands {
		info, err := os.Stat(t.path(name))
		switch {
		case err != nil:
			t.warn(err)
		case !info.IsDir() || o.has("d"):
			names = append(names, name)
		case len(o.operands) > 1:
			return t.unsupported("of a directory among several operands")
		default:
			entries, err := os.ReadDir(t.path(name))
			t.warn(err)
			for _, entry := range entries {
				if o.has("A") || entry.Name()[0] != '.' {
					names = append(names, entry.Name())
				}
			}
		}
	}
	slices.Sort(names)
	if err := t.checkOrder(names); err != nil {
		return err
	}
	for _, name := range names {
		fmt.Fprintln(t.out, name)
	}
	return nil
}

func isCrossDevice(err error) bool {
	const notSameDevice = syscall.Errno(17) // Windows's ERROR_NOT_SAME_DEVICE
	return errors.Is(err, syscall.EXDEV) || runtime.GOOS == "windows" && errors.Is(err, notSameDevice)
}
