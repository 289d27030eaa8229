package secretfile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const (
	// laidList is in the private directory, and laidListInPlace in a directory of the caller's.
	laidList        = "secret-files"
	laidListInPlace = ".terraform/tfsafe/" + laidList
	maxLaidSize     = 1 << 30
)

// Laid stands for the caller's secret files that lie beside a module for the length of a call. They are
// listed before they are written, so that no copy takes them in, and the next call finds them after a kill.
type Laid struct {
	// base holds the files, at any depth, and their list.
	base, list string
	// inPlace is set if the other files in base are the caller's.
	inPlace bool
}

// LaidInCopy is for the working tree in a private directory.
func LaidInCopy(private string) Laid { return Laid{base: private, list: laidList} }

// LaidInPlace is for a directory of the caller's.
func LaidInPlace(dir string) Laid { return Laid{base: dir, list: laidListInPlace, inPlace: true} }

// read maps each name to the checksum of its content, or to "" for a directory that was made for the files.
func (l Laid) read() (listed map[string]string, err error) {
	data, err := bounded.ReadFile(filepath.Join(l.base, l.list), maxLaidSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &listed)
	}
	return listed, err
}

// Paths returns those of the files, and of the directories that were made for them.
func (l Laid) Paths() (paths []string) {
	listed, _ := l.read() // Whoever may not read the list may not read the files.
	for name := range listed {
		paths = append(paths, filepath.Join(l.base, name))
	}
	return paths
}

// Write lays files below module, which is a path from the base with no link in it. They take the place
// of a private copy's own, which its next refresh brings back.
func (l Laid) Write(module string, files map[string][]byte) error {
	root, err := os.OpenRoot(l.base)
	if err != nil {
		return err
	}
	defer root.Close()
	listed := map[string]string{}
	for name, content := range files {
		if err := l.makeWay(root, module, name, listed); err != nil {
			return err
		}
		listed[path.Join(module, name)] = checksum(content)
	}
	data, _ := json.Marshal(listed) // It holds only strings.
	if err := atomicfile.Write(filepath.Join(l.base, l.list), data, 0o600); err != nil {
		return err
	}
	for name, content := range files {
		if err := writeNew(root, path.Join(module, name), content); err != nil {
			return fault.Invalid.Errorf("writing the secret file %s: %w", name, err)
		}
	}
	return nil
}

// makeWay adds to listed the directories that a file needs.
func (l Laid) makeWay(root *os.Root, module, name string, listed map[string]string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		info, err := root.Lstat(path.Join(module, dir))
		if errors.Is(err, fs.ErrNotExist) {
			listed[path.Join(module, dir)] = ""
		} else if err != nil || !info.IsDir() {
			return fault.Invalid.Errorf("the secret file %s cannot be written, since the module's %s is a file or a link: choose another name", name, dir)
		}
	}
	info, err := root.Lstat(path.Join(module, name))
	switch {
	case err != nil:
		return nil //nolint:nilerr // Nothing is in the way, or the write reports it.
	case l.inPlace || info.IsDir():
		return fault.Invalid.Errorf("the secret file %s would overwrite what the module's directory has under that name: move that away, or choose another name", name)
	default:
		return root.Remove(path.Join(module, name))
	}
}

func writeNew(root *os.Root, name string, content []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Remove takes the files away, also if a run has rewritten them.
func (l Laid) Remove() error { return l.remove(false) }

// RemoveUnchanged is for what a killed call has left among the caller's files. One with other
// content stays, since the caller may have put it there in the meantime.
func (l Laid) RemoveUnchanged() error { return l.remove(true) }

func (l Laid) remove(onlyUnchanged bool) error {
	listed, err := l.read()
	if err != nil {
		return fault.Invalid.Errorf("%s, which lists the secret files of an earlier call, cannot be read: remove it and those files: %w", filepath.Join(l.base, l.list), err)
	}
	if listed == nil {
		return nil
	}
	root, err := os.OpenRoot(l.base)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(listed))) {
		info, err := root.Lstat(name)
		switch {
		case err != nil:
		case info.IsDir():
			_ = root.Remove(name) // It stays if a run has put something into it.
		case listed[name] == "" || onlyUnchanged && !l.isUnchanged(name, listed[name]):
		default:
			if err := root.Remove(name); err != nil {
				return err
			}
		}
	}
	return root.Remove(l.list)
}

// isUnchanged is also true of an empty file, which a kill in the midst of Write leaves.
func (l Laid) isUnchanged(name, sum string) bool {
	content, err := bounded.ReadFile(filepath.Join(l.base, name), maxLaidSize)
	return err == nil && (len(content) == 0 || checksum(content) == sum)
}
