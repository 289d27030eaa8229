package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/filelock"
)

const (
	// subdir holds the format's version, so that two versions of tfsafe can share
	// a directory and never read each other's files.
	subdir = "schemas-1"
	// An entry's time says, to within touchAfter, when it was last used.
	touchAfter  = 24 * time.Hour
	expireAfter = 30 * 24 * time.Hour
)

// errDamaged is for an entry that fails its check. It counts as absent.
var errDamaged = errors.New("the cached schema is damaged")

// Cache is a list of directories for schemas, of which the first that can be
// written is filled. Any number of processes may share them.
type Cache []string

// Schema returns a provider's whole schema, and asks the provider for it only if
// no whole copy is cached.
func (c Cache) Schema(ctx context.Context, source Source) (Schema, error) {
	key := source.key()
	if schema, found := c.find(key); found {
		return schema, nil
	}
	var refusals []error
	for _, dir := range c {
		e := entryIn(dir, key)
		unlock, err := e.lock(ctx)
		if err == nil {
			defer unlock()
			return e.fill(ctx, source)
		}
		refusals = append(refusals, err)
	}
	return Schema{}, fmt.Errorf("there is no place to cache its schema: %w", errors.Join(refusals...))
}

// Install stores a provider's schema in the first directory, also for Nearest to find.
func (c Cache) Install(ctx context.Context, source Source) error {
	schema, err := c[:1].Schema(ctx, source)
	e := entryIn(c[0], source.installKey())
	if _, absent := e.read(); err != nil || absent == nil {
		return err
	}
	return e.write(schema)
}

// Nearest is like Schema, but before it asks the provider, it takes what Install has stored with
// the same switches. That is not exact: it may require an argument that a variable now provides.
func (c Cache) Nearest(ctx context.Context, source Source) (_ Schema, exact bool, err error) {
	if schema, found := c.find(source.key()); found {
		return schema, true, nil
	}
	if schema, found := c[:1].find(source.installKey()); found {
		return schema, false, nil
	}
	schema, err := c.Schema(ctx, source)
	return schema, true, err
}

func (c Cache) find(key string) (_ Schema, found bool) {
	for _, dir := range c {
		if schema, err := entryIn(dir, key).read(); err == nil {
			return schema, true
		}
	}
	return Schema{}, false
}

// entry is a file of the key, a header, the two replies and a checksum.
type entry struct{ path, key string }

func entryIn(dir, key string) entry { return entry{filepath.Join(dir, subdir, key), key} }

type header struct {
	Protocol      uint8
	HasIdentities bool
	TypesSize     uint32
}

func (e entry) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(e.path), 0o755); err != nil {
		return nil, err
	}
	// A lock can be taken without the right to write, so that right is tested with a file.
	probe, err := os.CreateTemp(filepath.Dir(e.path), ".probe-*")
	if err != nil {
		return nil, err
	}
	_, _ = probe.Close(), os.Remove(probe.Name())
	return filelock.Lock(ctx, e.path+".lock", 0o644)
}

func (e entry) fill(ctx context.Context, source Source) (Schema, error) {
	if schema, err := e.read(); err == nil {
		return schema, nil
	}
	schema, err := source.fetch(ctx)
	if err != nil {
		return Schema{}, fmt.Errorf("asking for its schema: %w", err)
	}
	expire(filepath.Dir(e.path))
	return schema, e.write(schema)
}

func (e entry) write(s Schema) error {
	data, err := binary.Append([]byte(e.key), binary.BigEndian, header{uint8(s.Protocol), s.HasIdentities, uint32(len(s.Types))})
	if err != nil {
		return err
	}
	data = slices.Concat(data, s.Types, s.Identities)
	return atomicfile.Write(e.path, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o644)
}

func (e entry) read() (Schema, error) {
	data, err := os.ReadFile(e.path)
	if err != nil {
		return Schema{}, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return Schema{}, errDamaged
	}
	data, ours := bytes.CutPrefix(data[:end], []byte(e.key))
	var h header
	size, err := binary.Decode(data, binary.BigEndian, &h)
	if data = data[size:]; !ours || err != nil || uint64(h.TypesSize) > uint64(len(data)) {
		return Schema{}, errDamaged
	}
	if info, err := os.Stat(e.path); err == nil && olderThan(info, touchAfter) {
		_ = os.Chtimes(e.path, time.Time{}, time.Now()) // at worst it is fetched again
	}
	return Schema{Protocol: int(h.Protocol), Types: data[:h.TypesSize], Identities: data[h.TypesSize:], HasIdentities: h.HasIdentities}, nil
}

// expire removes the schemas of providers that are no longer used, and what
// crashes have left. No run reads a file twice, so none can be disturbed.
func expire(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && olderThan(info, expireAfter) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

func olderThan(info fs.FileInfo, age time.Duration) bool { return time.Since(info.ModTime()) > age }
