// Package archive unpacks zip and tar files that nobody vouches for. A tar may be
// compressed with gzip, bzip2, xz or zstd.
package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// MaxBytes is the default limit on an archive's unpacked size.
	MaxBytes = 4 << 30
	maxFiles = 100_000

	// Programs and source trees shrink by less than ten times. Small archives
	// are exempt, since they can do no harm.
	maxRatio    = 100
	ratioExempt = 32 << 20
)

// Options adjusts an extraction. The zero value extracts everything.
type Options struct {
	// MaxBytes limits the unpacked size. Zero means the constant MaxBytes.
	MaxBytes int64
	// Only, if set, names the one file to write. The rest are still checked.
	Only string
	// NoLinks refuses links. Otherwise those that stay inside are made.
	NoLinks bool
	// LaterWins lets a file or link replace an earlier one of its name, as in a tar that was appended to.
	LaterWins bool
}

// File is a regular file that was written.
type File struct {
	Name       string // slash-separated
	Size       int64
	SHA256     string
	Executable bool
}

// Error is a fault in the archive, as opposed to one in the local disk. Its
// text is a predicate, to follow the archive's name: "is cut short".
type Error struct{ Problem string }

func (e *Error) Error() string { return e.Problem }

// IsBad reports whether err is an *Error.
func IsBad(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

func bad(format string, args ...any) error { return &Error{fmt.Sprintf(format, args...)} }

// Extract unpacks file, whose format it tells from the content, into dir,
// which it creates. Files get mode 0644, or 0755 if they were executable.
// After an error dir may hold a part of the archive.
func Extract(ctx context.Context, file, dir string, opts Options) ([]File, error) {
	source, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	x, err := newExtraction(ctx, dir, opts)
	if err != nil {
		return nil, err
	}
	defer x.root.Close()
	x.packed = info.Size()
	if err := x.readArchive(source); err != nil {
		return nil, err
	}
	return x.files, x.makeLinks()
}

type extraction struct {
	ctx    context.Context
	root   *os.Root
	opts   Options
	buffer []byte

	packed   int64 // the archive's size, or 0 for a directory
	unpacked int64
	entries  int
	files    []File
	// links maps names to targets.
	links map[string]string
}

func newExtraction(ctx context.Context, dir string, opts Options) (*extraction, error) {
	if opts.MaxBytes == 0 {
		opts.MaxBytes = MaxBytes
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &extraction{ctx: ctx, root: root, opts: opts, buffer: make([]byte, 1<<20), links: map[string]string{}}, err
}

// admit checks an entry's name and declared size, and returns the clean name.
// The zip and tar readers never yield more than the declared size.
func (x *extraction) admit(name string, size int64) (string, error) {
	// Some Windows tools separate with backslashes.
	clean := strings.ReplaceAll(name, `\`, "/")
	if strings.Contains("/"+clean+"/", "/../") || !filepath.IsLocal(filepath.FromSlash(clean)) {
		return "", bad("has an entry that would land outside its directory: %q", name)
	}
	if strings.ContainsAny(clean, "\x00\n") {
		return "", bad("has an entry with a control character in its name: %q", name)
	}
	if x.entries++; x.entries > maxFiles {
		return "", bad("looks like a zip bomb: it has more than %d entries", maxFiles)
	}
	if size < 0 || size > x.opts.MaxBytes-x.unpacked {
		return "", bad("looks like a zip bomb: it unpacks to more than %d MiB", x.opts.MaxBytes>>20)
	}
	x.unpacked += size
	if x.packed > 0 && x.unpacked > ratioExempt && x.unpacked/maxRatio > x.packed {
		return "", bad("looks like a zip bomb: it unpacks to more than %d times its size", maxRatio)
	}
	return path.Clean(clean), x.ctx.Err()
}

func (x *extraction) add(name string, mode fs.FileMode, content io.Reader) error {
	if x.opts.Only != "" && name != x.opts.Only {
		return nil
	}
	if x.opts.LaterWins && !mode.IsDir() {
		x.dropEarlier(name)
	}
	switch {
	case mode.IsDir():
		return clash(name, x.root.MkdirAll(name, 0o755))
	case mode.IsRegular():
		return x.write(name, mode&0o111 != 0, content)
	case mode&fs.ModeSymlink != 0 && !x.opts.NoLinks:
		target, err := io.ReadAll(io.LimitReader(x.guard(content), 4096))
		if err != nil {
			return err
		}
		if _, taken := x.links[name]; taken {
			return clash(name, fs.ErrExist)
		}
		x.links[name] = string(target)
		return clash(name, x.root.MkdirAll(path.Dir(name), 0o755))
	default:
		return bad("has an entry that is not a regular file: %q", name)
	}
}

// dropEarlier leaves a directory, with which the new entry then clashes.
func (x *extraction) dropEarlier(name string) {
	delete(x.links, name)
	if info, err := x.root.Lstat(name); err == nil && info.Mode().IsRegular() {
		_ = x.root.Remove(name) // if it stays, that is a clash too
	}
}

func (x *extraction) write(name string, executable bool, content io.Reader) error {
	perm := fs.FileMode(0o644)
	if executable {
		perm = 0o755
	}
	var out *os.File
	err := x.root.MkdirAll(path.Dir(name), 0o755)
	if err == nil {
		out, err = x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	}
	if err != nil {
		return clash(name, err)
	}
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(out, hash), x.guard(content), x.buffer)
	if closeErr := out.Close(); err == nil {
		err = closeErr
	}
	x.files = append(x.files, File{name, size, hex.EncodeToString(hash.Sum(nil)), executable})
	return err
}

// clash blames the archive if a name is taken, since the directory began empty.
func clash(name string, err error) error {
	if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
		return bad("has two entries that clash at %q", name)
	}
	return err
}

// makeLinks runs last, so that no file is written through a link.
func (x *extraction) makeLinks() error {
	names := slices.Sorted(maps.Keys(x.links))
	for _, name := range names {
		if err := x.root.Symlink(filepath.FromSlash(x.links[name]), name); err != nil {
			return clash(name, err)
		}
	}
	// A chain of links can escape although each looks local, so follow them.
	for _, name := range names {
		_, err := x.root.Stat(name)
		dangling := errors.Is(err, fs.ErrNotExist) && filepath.IsLocal(filepath.Join(path.Dir(name), x.links[name]))
		if err != nil && !dangling {
			_ = x.root.Remove(name)
			return bad("has a link that leads outside its directory: %q", name)
		}
	}
	return nil
}

// guard makes a reader honour the context, and blames the archive for its errors.
func (x *extraction) guard(r io.Reader) io.Reader { return guarded{x.ctx, r} }

type guarded struct {
	ctx context.Context
	r   io.Reader
}

func (g guarded) Read(p []byte) (int, error) {
	if err := g.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := g.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return bad("is cut short")
	}
	return bad("is damaged: %v", err)
}
