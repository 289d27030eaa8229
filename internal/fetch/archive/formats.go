package archive

import (
	"archive/tar"
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

func (x *extraction) readZip(source *os.File) error {
	reader, err := zip.NewReader(source, x.packed)
	if errors.Is(err, zip.ErrFormat) {
		return bad("is cut short, or its table of contents is damaged")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(err)
	}
	names := make([]string, len(reader.File))
	for i, entry := range reader.File {
		if names[i], err = x.admit(entry.Name, int64(entry.UncompressedSize64)); err != nil {
			return err
		}
	}
	for i, entry := range reader.File {
		mode := entry.Mode()
		if strings.HasSuffix(entry.Name, `\`) {
			mode = fs.ModeDir
		}
		content, err := entry.Open()
		if err != nil {
			return damaged(err)
		}
		err = x.add(names[i], mode, content)
		_ = content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *extraction) readTar(stream io.Reader) error {
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the padding.
			_, err = io.Copy(io.Discard, io.LimitReader(x.guard(stream), 1<<20))
			return err
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return damaged(err)
		}
		name, err := x.admit(header.Name, header.Size)
		if err == nil {
			err = x.addTarEntry(name, header, reader)
		}
		if err != nil {
			return err
		}
	}
}

func (x *extraction) addTarEntry(name string, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode()
	switch header.Typeflag {
	case tar.TypeXGlobalHeader: // git archive's note of the commit
		return nil
	case tar.TypeSymlink:
		return x.add(name, mode, strings.NewReader(header.Linkname))
	case tar.TypeLink:
		if x.opts.Only != "" && name != x.opts.Only {
			return nil
		}
		original, err := x.root.Open(header.Linkname)
		if err != nil {
			return bad("has a hard link to a file that it does not hold: %q", name)
		}
		defer original.Close()
		info, err := original.Stat()
		if err != nil {
			return err
		}
		if _, err := x.admit(name, info.Size()); err != nil {
			return err
		}
		return x.add(name, mode, original)
	default:
		return x.add(name, mode, content)
	}
}

// CopyDir is Extract for a package that is already unpacked. It follows links.
func CopyDir(ctx context.Context, source, dir string) ([]File, error) {
	x, err := newExtraction(ctx, dir, Options{})
	if err != nil {
		return nil, err
	}
	defer x.root.Close()
	err = x.copyTree(source, ".")
	return x.files, err
}

// CopyFile is CopyDir for one file, which gets the given name.
func CopyFile(ctx context.Context, source, dir, name string) ([]File, error) {
	x, err := newExtraction(ctx, dir, Options{})
	if err != nil {
		return nil, err
	}
	defer x.root.Close()
	err = x.copyTree(source, name)
	return x.files, err
}

func (x *extraction) copyTree(source, name string) error {
	info, err := os.Stat(source)
	if err != nil {
		return bad("cannot be read: %v", err)
	}
	if _, err := x.admit(name, info.Size()); err != nil {
		return err
	}
	if info.IsDir() {
		entries, err := os.ReadDir(source)
		if err != nil {
			return bad("cannot be read: %v", err)
		}
		for _, entry := range entries {
			if err := x.copyTree(filepath.Join(source, entry.Name()), path.Join(name, entry.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	if !info.Mode().IsRegular() {
		return bad("has an entry that is not a regular file: %q", name)
	}
	content, err := os.Open(source)
	if err != nil {
		return bad("cannot be read: %v", err)
	}
	defer content.Close()
	return x.add(name, info.Mode(), content)
}

// Diagnose says, as a predicate, what can be seen to be wrong with an archive
// whose checksum is wrong. It unpacks nothing.
func Diagnose(file string) string {
	source, err := os.Open(file)
	if err != nil {
		return "cannot be read"
	}
	defer source.Close()
	// No entry has this name, so the archive is only walked.
	x := &extraction{ctx: context.Background(), opts: Options{Only: "/", MaxBytes: MaxBytes}}
	x.packed, _ = source.Seek(0, io.SeekEnd)
	_, _ = source.Seek(0, io.SeekStart)
	if err := x.readArchive(source); err != nil {
		return err.Error()
	}
	return "has been altered"
}

// HasDirectories reports whether file is a zip with entries for directories.
func HasDirectories(file string) bool {
	reader, err := zip.OpenReader(file)
	if err != nil {
		return false
	}
	defer reader.Close()
	return slices.ContainsFunc(reader.File, func(entry *zip.File) bool { return entry.Mode().IsDir() })
}
