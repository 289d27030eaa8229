package pkgstore

import (
	"encoding/json"
	"io/fs"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

// Marker describes a package. Alone it proves nothing: Inspect compares it with
// the files. A marker that Inspect returned is shared, and must not be changed.
type Marker struct {
	Format   int    `json:"format"`
	Name     string `json:"name"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
	Origin   string `json:"origin"`
	// Executable names the file to run.
	Executable string `json:"executable"`
	// Hashes are a provider's hashes as a lock file writes them, h1: first.
	Hashes []string `json:"hashes,omitempty"`
	// Vouched is set if the package matched a hash that came from elsewhere.
	Vouched bool            `json:"vouched"`
	Files   map[string]File `json:"files"`
	// Stamps are the files and directories as they were when last hashed.
	Stamps map[string]Stamp `json:"stamps"`
}

// File is the content that a file must have.
type File struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Stamp changes when a file may have. It has no device number, which differs
// from one mount of a volume to the next.
type Stamp struct {
	Size     int64       `json:"size"`
	Mode     fs.FileMode `json:"mode"`
	Modified int64       `json:"modified"`
	Changed  int64       `json:"changed"`
	Inode    uint64      `json:"inode"`
}

// StampOf returns the stamp of the file at path, or zero if there is none.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return StampFrom(info)
}

// StampFrom is like StampOf, for a file that has just been looked at.
func StampFrom(info fs.FileInfo) Stamp {
	s := Stamp{Size: info.Size(), Mode: info.Mode(), Modified: info.ModTime().UnixNano()}
	s.Changed, s.Inode = identity(info)
	return s
}

func (e *Entry) readMarker() (*Marker, error) {
	text, err := os.ReadFile(e.markerPath())
	if err != nil {
		return nil, err
	}
	var m Marker
	err = json.Unmarshal(text, &m)
	if err := refuseNewer(e.markerPath(), m.Format); err != nil {
		return nil, err
	}
	if _, ok := m.Files[m.Executable]; err != nil || !ok || m.Format != format || slices.Contains(m.Hashes, "") {
		return nil, &DamageError{Path: e.markerPath(), Problem: "is not a valid marker"}
	}
	if m.Name != e.Name || m.Version != e.Version || m.Platform != Platform {
		return nil, &DamageError{Path: e.markerPath(), Problem: "describes " + m.Name + " " + m.Version + " for " + m.Platform}
	}
	return &m, nil
}

func (e *Entry) writeMarker(m Marker) error {
	m.Format, m.Name, m.Version, m.Platform = format, e.Name, e.Version, Platform
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(e.markerPath(), append(text, '\n'), fileMode)
}
