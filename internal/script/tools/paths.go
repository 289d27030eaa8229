package tools

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func isSeparator(r rune) bool { return r == '/' || r == filepath.Separator }

func basename(t *tool) error {
	o, err := t.parseOperands("+a,multiple s,suffix=", 1)
	if err != nil {
		return err
	}
	names, suffix := o.operands, o.value("s", "")
	if !o.has("a") && !o.has("s") && len(names) > 1 {
		if len(names) > 2 {
			return errors.New("extra operand " + names[2])
		}
		names, suffix = names[:1], names[1]
	}
	for _, name := range names {
		base := strings.TrimRightFunc(name, isSeparator)
		switch base = base[strings.LastIndexFunc(base, isSeparator)+1:]; {
		case base == "" && name != "":
			base = "/"
		case base != suffix:
			base = strings.TrimSuffix(base, suffix)
		}
		err = t.print(base, "\n")
	}
	return err
}

func dirname(t *tool) error {
	o, err := t.parseOperands("", 1)
	if err != nil {
		return err
	}
	for _, name := range o.operands {
		dir := strings.TrimRightFunc(name, isSeparator)
		switch dir = strings.TrimRightFunc(dir[:strings.LastIndexFunc(dir, isSeparator)+1], isSeparator); {
		case dir == "" && strings.IndexFunc(name, isSeparator) == 0:
			dir = "/"
		case dir == "":
			dir = "."
		case dir == filepath.VolumeName(name):
			dir += "/"
		}
		err = t.print(dir, "\n")
	}
	return err
}

func readlink(t *tool) error {
	o, err := t.parseOperands("f,canonicalize e,canonicalize-existing", 1)
	if err != nil {
		return err
	}
	return t.printPaths(o.operands, func(path string) (string, error) {
		if o.has("f") || o.has("e") {
			return canonical(path, o.has("e"))
		}
		return os.Readlink(path)
	})
}

func realpath(t *tool) error {
	o, err := t.parseOperands("e,canonicalize-existing", 1)
	if err != nil {
		return err
	}
	return t.printPaths(o.operands, func(path string) (string, error) { return canonical(path, o.has("e")) })
}

func (t *tool) printPaths(names []string, resolve func(string) (string, error)) error {
	for _, name := range names {
		path, err := resolve(t.path(name))
		if t.warn(err); err != nil {
			continue
		}
		if err := t.print(filepath.ToSlash(path), "\n"); err != nil {
			return err
		}
	}
	return nil
}

// canonical resolves links. Unless mustExist, the last element may be absent.
func canonical(path string, mustExist bool) (string, error) {
	if path == "" {
		return "", fs.ErrNotExist
	}
	resolved, err := filepath.EvalSymlinks(path)
	if mustExist || !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	dir, base := filepath.Split(strings.TrimRightFunc(path, isSeparator))
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	if target, err := os.Readlink(filepath.Join(dir, base)); err == nil {
		return canonical(HostPath(dir, target), false)
	}
	return filepath.Join(dir, base), nil
}
