package upgrade

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RemoveLinks deletes the links to the caller's files that 042ba5d made around a private copy.
// Some outlasted each call, and all outlasted one that was killed. tree is the copy's directory
// in private, and listed are the sorted names that it has from its source.
func RemoveLinks(private, tree string, listed []string) error {
	err := filepath.WalkDir(filepath.Join(private, tree), func(file string, item fs.DirEntry, err error) error {
		if err != nil || item.Type()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
			return err
		}
		name, _ := filepath.Rel(private, file)
		_, fromSource := slices.BinarySearch(listed, filepath.ToSlash(name))
		target, _ := os.Readlink(file)
		// Each led to a neighbour of its own name, or back into the copy.
		if !fromSource && filepath.IsAbs(target) && (filepath.Base(target) == item.Name() || strings.HasPrefix(target, private)) {
			return os.Remove(file)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// During a call in place, 042ba5d kept the caller's own files in one of these directories. It was
// called shelved while the files of their names were the call's.
const (
	shelved  = ".tfsafe-shelved"
	shelving = ".tfsafe-shelving"
)

// ShelvedVisitor is the file in which such a call named its deployment.
const ShelvedVisitor = shelved + "/visitor.json"

// Unshelve gives a directory back the files that such a call left there when it was killed. Any
// errored.tfstate of that call's must have been taken away.
func Unshelve(dir string) error {
	files := []string{".terraform", ".terraform.lock.hcl", "errored.tfstate"}
	if _, err := os.Stat(filepath.Join(dir, shelved)); err == nil {
		for _, name := range files {
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		if err := os.Rename(filepath.Join(dir, shelved), filepath.Join(dir, shelving)); err != nil {
			return err
		}
	}
	for _, name := range files {
		if err := os.Rename(filepath.Join(dir, shelving, name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(dir, shelving))
}
