// Package launcher lets one executable serve as several Terraform plugins. The
// engine places it under a plugin's name, beside a file that gives its role;
// when Terraform starts it, tfsafe.Main reads that file and plays the role.
package launcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

// format is the version of the role file.
const format = 1

// Role names what a placed executable does. The package that plays a role
// declares it.
type Role string

// Launch is the content of a role file.
type Launch struct {
	Format   int             `json:"format"`
	Role     Role            `json:"role"`
	Settings json.RawMessage `json:"settings"`
}

// dispatches is set once this process has called Dispatch, which is why it is global.
var dispatches atomic.Bool

// Dispatch plays the role that this process was placed for, and exits. In any
// other process it returns at once, and makes Find offer this executable.
func Dispatch(roles map[Role]func(settings json.RawMessage) error) {
	launch, err := read(os.Args[0])
	if launch == nil && err == nil {
		dispatches.Store(true)
		return
	}
	if err == nil {
		err = launch.play(roles)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tfsafe:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (l *Launch) play(roles map[Role]func(json.RawMessage) error) error {
	play := roles[l.Role]
	if play == nil || l.Format > format {
		return fmt.Errorf("this launcher is too old to serve as %q: use one built from the same tfsafe version as the host", l.Role)
	}
	return play(l.Settings)
}

// read returns nil for an executable that was not placed.
func read(started string) (*Launch, error) {
	dir, name := filepath.Split(started)
	if dir == "" || !strings.HasPrefix(name, "terraform-") {
		return nil, nil
	}
	path := roleFile(dir, strings.TrimSuffix(name, exeSuffix()))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var launch Launch
	if err == nil {
		err = json.Unmarshal(data, &launch)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return &launch, nil
}

// Find returns the executable to place: the configured one, else this process's
// own if it called Dispatch, else the empty string.
func Find(configured string) (string, error) {
	if configured != "" {
		path, err := exec.LookPath(configured)
		if err != nil {
			return "", fault.Invalid.Errorf("the launcher cannot be used; name the tfsafe command: %w", err)
		}
		return filepath.Abs(path)
	}
	if !dispatches.Load() {
		return "", nil
	}
	return os.Executable()
}

// Place makes executable appear in dir as name, which starts with "terraform-",
// and returns its path. Settings reach the role as JSON. Placing the same again
// writes nothing.
func Place(executable, dir, name string, role Role, settings any) (string, error) {
	encoded, err := json.Marshal(settings)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(Launch{Format: format, Role: role, Settings: encoded})
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// The role file comes first: without it the executable would run the caller's main.
	if old, _ := os.ReadFile(roleFile(dir, name)); !bytes.Equal(old, data) {
		if err := atomicfile.Write(roleFile(dir, name), data, 0o600); err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, name+exeSuffix())
	if err := expose(executable, path); err != nil {
		return "", fmt.Errorf("placing the launcher: %w", err)
	}
	return path, nil
}

// Remove undoes Place. It is no error if nothing was placed.
func Remove(dir, name string) error {
	for _, path := range []string{filepath.Join(dir, name+exeSuffix()), roleFile(dir, name)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// roleFile has a name that Terraform does not take for a plugin's.
func roleFile(dir, name string) string { return filepath.Join(dir, "."+name+".role") }

func exeSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}
