package testsite

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
)

// Entry is a file for an archive. A link's content is its target.
type Entry struct {
	Name    string
	Mode    fs.FileMode
	Content []byte
	// Deflate compresses a zip entry. That is slow for a real binary.
	Deflate bool
}

// Zip returns an archive of the entries. Writing to memory cannot fail.
func Zip(entries ...Entry) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, entry := range entries {
		out.Grow(len(entry.Content) + 4096)
		header := &zip.FileHeader{Name: entry.Name}
		header.SetMode(entry.Mode)
		if entry.Deflate {
			header.Method = zip.Deflate
		}
		if w, err := archive.CreateHeader(header); err == nil {
			_, _ = w.Write(entry.Content)
		}
	}
	_ = archive.Close()
	return out.Bytes()
}

// TarGz is like Zip. It compresses if the first entry says so.
func TarGz(entries ...Entry) []byte {
	var out bytes.Buffer
	level := gzip.NoCompression
	if len(entries) > 0 && entries[0].Deflate {
		level = gzip.DefaultCompression
	}
	zipped, _ := gzip.NewWriterLevel(&out, level)
	archive := tar.NewWriter(zipped)
	for _, entry := range entries {
		header := &tar.Header{Name: entry.Name, Mode: int64(entry.Mode.Perm()), Size: int64(len(entry.Content))}
		if entry.Mode&fs.ModeSymlink != 0 {
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, string(entry.Content), 0
		}
		_ = archive.WriteHeader(header)
		_, _ = archive.Write(entry.Content[:header.Size])
	}
	_ = archive.Close()
	_ = zipped.Close()
	return out.Bytes()
}
