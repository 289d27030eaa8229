package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
	"github.com/tfsafe/tfsafe/internal/text"
)

// The last download is kept in Dir, with some small files beside it.
const (
	packageName = "source"
	// stampName says which download it is: a commit, or an archive's checksum.
	stampName = "source.stamp"
	// releaseName, if there, says which version of a registry's module it is too.
	releaseName = "source.registry"
	// commitName, if there, holds the commit that git has checked out.
	commitName = "source.commit"
	// sealName holds two digests of the download, its stamp and its release: of the files' sizes and times,
	// which is quick to check, and of their content.
	sealName = "source.seal"
)

func (f Fetcher) path(name string) string { return filepath.Join(f.Dir, name) }

func (f Fetcher) packageDir() string { return f.path(packageName) }

// has reports whether the kept download is the one that stamp names, and is whole.
func (f Fetcher) has(ctx context.Context, stamp ...string) bool {
	kept, _ := os.ReadFile(f.path(stampName))
	return string(kept) == text.Digest(stamp...) && f.whole(ctx)
}

// hasRelease is like has for a version of a registry's module, and returns where in
// the download the module is.
func (f Fetcher) hasRelease(ctx context.Context, name, version string) (subdir string, ok bool) {
	note, _ := os.ReadFile(f.path(releaseName))
	subdir, ok = strings.CutPrefix(string(note), name+" "+version+" ")
	return subdir, ok && f.whole(ctx)
}

func (f Fetcher) revision() string {
	release, _ := os.ReadFile(f.path(releaseName))
	words := strings.Fields(string(release))
	if len(words) > 1 {
		return words[1]
	}
	commit, _ := os.ReadFile(f.path(commitName))
	return strings.TrimSpace(string(commit))
}

func (f Fetcher) noteRelease(ctx context.Context, name, version, subdir string) error {
	if err := os.WriteFile(f.path(releaseName), []byte(name+" "+version+" "+subdir), 0o600); err != nil {
		return err
	}
	return f.seal(ctx)
}

// replace has fill make a new download in an empty directory.
func (f Fetcher) replace(ctx context.Context, fill func(dir string) error, stamp ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := f.packageDir()
	if err := errors.Join(f.disown(), os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := os.WriteFile(f.path(stampName), []byte(text.Digest(stamp...)), 0o600); err != nil {
		return err
	}
	return f.seal(ctx)
}

// disown makes the kept download count as absent.
func (f Fetcher) disown() (err error) {
	for _, name := range []string{sealName, stampName, releaseName, commitName} {
		err = errors.Join(err, os.RemoveAll(f.path(name)))
	}
	return err
}

func (f Fetcher) seal(ctx context.Context) error {
	stats, statsErr := f.survey(ctx, statOf) // first, so that a write during hashing shows next time
	content, contentErr := f.survey(ctx, contentOf)
	if err := errors.Join(statsErr, contentErr); err != nil {
		return err
	}
	return os.WriteFile(f.path(sealName), []byte(stats+" "+content), 0o600)
}

// whole checks the kept download against its seal, and disowns one that fails. If no file
// has been touched it reads none.
func (f Fetcher) whole(ctx context.Context) bool {
	seal, _ := os.ReadFile(f.path(sealName)) // A seal that is missing matches nothing.
	sealedStats, sealedContent, _ := strings.Cut(string(seal), " ")
	stats, err := f.survey(ctx, statOf)
	if err == nil && stats == sealedStats {
		return true
	}
	// A copy of Dir has other times, but the same content.
	content, err := f.survey(ctx, contentOf)
	if err == nil && content == sealedContent {
		return f.seal(ctx) == nil
	}
	if ctx.Err() == nil {
		f.notify(ctx, "fetching the module again, since the download in %s may have changed", f.packageDir())
		_ = f.disown() // replace does it again, and reports a failure
	}
	return false
}

// survey returns a digest of the names in the download, and of what describe says
// of each file.
func (f Fetcher) survey(ctx context.Context, describe func(ctx context.Context, file string) (string, error)) (string, error) {
	hash := sha256.New()
	for _, name := range []string{stampName, releaseName} {
		note, _ := os.ReadFile(f.path(name))
		fmt.Fprintf(hash, "%q\n", note)
	}
	root := f.packageDir()
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		var description string
		switch {
		case err != nil:
			return err
		case entry.Type().IsRegular():
			description, err = describe(ctx, name)
		case entry.Type() == fs.ModeSymlink:
			description, err = os.Readlink(name)
		}
		fmt.Fprintf(hash, "%q %d %q\n", strings.TrimPrefix(name, root), entry.Type(), description)
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}

func statOf(_ context.Context, file string) (string, error) {
	return fmt.Sprint(pkgstore.StampOf(file)), nil
}

func contentOf(ctx context.Context, file string) (string, error) {
	sum, err := pkgstore.HashFile(ctx, file)
	return fmt.Sprint(sum, pkgstore.Executable(pkgstore.StampOf(file).Mode)), err
}
