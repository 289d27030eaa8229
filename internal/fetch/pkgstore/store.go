// Package pkgstore keeps immutable packages in a directory that many processes
// share and some of them cannot write to.
//
//	NAME/VERSION/OS_ARCH/       a package's files, and nothing else
//	NAME/VERSION/OS_ARCH.json   its marker: written last, removed first
//	.format                     the layout's version
//	.locks/ID.write             held while a package is filled or removed
//	.locks/ID.use               shared by its users; its time is the last use
//	.staging/ID/                a package being filled
//	.quarantine/ID/             the last damaged copy
//
// Readers take no lock. Lock files are never deleted, since a waiter would then
// lock a file that nobody else can see.
package pkgstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Platform is this host, as releases and mirrors name it.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

const (
	format = 1

	formatFile    = ".format"
	locksDir      = ".locks"
	stagingDir    = ".staging"
	quarantineDir = ".quarantine"

	dirMode  = 0o755
	fileMode = 0o644
	execMode = 0o755
)

// Store is one such directory. It is safe for concurrent use, and keeps no
// file open.
type Store struct {
	root string

	mu      sync.Mutex
	entries map[[2]string]*Entry
}

// Open returns the store in root, without touching the disk.
func Open(root string) *Store {
	return &Store{root: root, entries: map[[2]string]*Entry{}}
}

// Entry is the place of one package, whether or not it is there.
type Entry struct {
	Name    string
	Version string
	// Dir holds the package's files.
	Dir string

	store *Store
	id    string
	noted atomic.Int64 // when NoteUse last wrote, in Unix seconds

	turn chan struct{} // guards seen, so that one goroutine hashes for all
	seen *verdict
}

// Entry returns the place of a package for this platform. The name is a
// slash-separated path, and both it and version must have been validated.
func (s *Store) Entry(name, version string) *Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{name, version}
	if s.entries[key] == nil {
		s.entries[key] = s.newEntry(name, version, Platform)
	}
	return s.entries[key]
}

func (s *Store) newEntry(name, version, platform string) *Entry {
	digest := sha256.Sum256([]byte(name))
	return &Entry{
		Name: name, Version: version, Dir: filepath.Join(s.nameDir(name), version, platform),
		store: s, id: fmt.Sprintf("%s_%s_%s_%x", path.Base(name), version, platform, digest[:6]),
		turn: make(chan struct{}, 1),
	}
}

// nameDir replaces the colon before a port, which Windows does not allow.
func (s *Store) nameDir(name string) string {
	return filepath.Join(s.root, filepath.FromSlash(strings.ReplaceAll(name, ":", "_")))
}

// Versions lists the versions of name that have a marker for this platform.
func (s *Store) Versions(name string) []string {
	var versions []string
	dirs, _ := os.ReadDir(s.nameDir(name))
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(s.nameDir(name), dir.Name(), Platform+".json")); err == nil {
			versions = append(versions, dir.Name())
		}
	}
	return versions
}

func (e *Entry) markerPath() string { return e.Dir + ".json" }

func (e *Entry) path(name string) string { return filepath.Join(e.Dir, filepath.FromSlash(name)) }

func (e *Entry) aside(area, suffix string) string {
	return filepath.Join(e.store.root, area, e.id+suffix)
}

func (s *Store) checkFormat() error {
	file := filepath.Join(s.root, formatFile)
	text, _ := os.ReadFile(file)
	found, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return refuseNewer(file, found)
}

func refuseNewer(file string, found int) error {
	if found > format {
		return fault.Invalid.Errorf("%s has format %d, and this tfsafe knows only %d: upgrade tfsafe, or use another directory",
			file, found, format)
	}
	return nil
}

// MakeDirs is os.MkdirAll for directories that everyone can read, whatever the umask.
func MakeDirs(dir string) error {
	err := os.Mkdir(dir, dirMode)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MakeDirs(parent); err == nil {
			err = os.Mkdir(dir, dirMode)
		}
	}
	if err == nil {
		openUp(dir)
		return nil
	}
	if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

// openUp keeps the set-group-ID bit, which shared volumes rely on. It reports
// no error because some network file systems have no modes.
func openUp(dir string) {
	if info, err := os.Stat(dir); err == nil && info.Mode()&dirMode != dirMode {
		_ = os.Chmod(dir, info.Mode()|dirMode)
	}
}
