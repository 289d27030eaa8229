package launcher

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// expose links path to executable where it can, and else copies. On Windows a
// symbolic link needs a privilege, and a hard link cannot be deleted while the
// host runs.
func expose(executable, path string) error {
	source, err := os.Stat(executable)
	if err != nil {
		return err
	}
	if placed, err := os.Stat(path); err == nil && placed.Size() == source.Size() && placed.ModTime().Equal(source.ModTime()) {
		return nil
	}
	_ = os.Remove(path) // if the file is still there, the next step fails
	if runtime.GOOS != "windows" && os.Symlink(executable, path) == nil {
		return nil
	}
	if err := copyFile(executable, path); err != nil {
		return err
	}
	return os.Chtimes(path, source.ModTime(), source.ModTime())
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	partial, err := os.CreateTemp(filepath.Dir(to), ".launcher-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, source)
	if err := errors.Join(err, partial.Chmod(0o700), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), to)
}
