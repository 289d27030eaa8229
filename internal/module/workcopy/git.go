package workcopy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const maxGitFileSize = 1 << 20

// elsewhere matches the settings that put a repository's files in another directory, or nowhere.
var elsewhere = regexp.MustCompile(`(?im)^\s*(worktree|bare)\s*=.*\n?`)

// inCopy has git go by sizes and times, which a copy keeps. Otherwise every file would look
// changed until the index was refreshed.
const inCopy = "\n[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n\tfsmonitor = false\n"

// workTreeOf returns the top of the git work tree that dir is in, or "".
func workTreeOf(dir string) string {
	for {
		if _, err := os.Stat(filepath.Join(gitDirOf(filepath.Join(dir, ".git")), "HEAD")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// excludeGenerated is a line for git's info/exclude.
const excludeGenerated = "zzz_tfsafe*"

// HideGeneratedFromGit keeps tfsafe's files in dir from making a clean checkout look dirty to a
// script. It adds a line to the repository's own list of exclusions, if wanted says so of that file.
func HideGeneratedFromGit(dir string, wanted func(list string) bool) error {
	workTree := workTreeOf(dir)
	if workTree == "" {
		return nil
	}
	own := gitDirOf(filepath.Join(workTree, ".git"))
	list := filepath.Join(pointedTo(filepath.Join(own, "commondir"), "", own), "info", "exclude")
	content, err := bounded.ReadFile(list, maxGitFileSize)
	if slices.Contains(strings.Fields(string(content)), excludeGenerated) || !wanted(list) {
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(list), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(list, append(content, "\n"+excludeGenerated+"\n"...), 0o644)
}

// gitDirOf follows the file that a submodule or a linked work tree has in place of a directory.
func gitDirOf(dotGit string) string { return pointedTo(dotGit, "gitdir:", dotGit) }

// pointedTo returns the path that a file of git's holds after the prefix, or else the fallback.
func pointedTo(file, prefix, fallback string) string {
	content, err := bounded.ReadFile(file, maxGitFileSize)
	target, isPointer := strings.CutPrefix(string(content), prefix)
	if err != nil || !isPointer {
		return fallback
	}
	target = filepath.FromSlash(strings.TrimSpace(target))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// addGit lists git's metadata as a directory that stands alone, so that no command in the copy
// can change the caller's repository.
func (l *lister) addGit(from, to string) error {
	l.hasGit = true
	if l.downloaded {
		return l.addDownloadedGit(from, to)
	}
	own := gitDirOf(from)
	common := pointedTo(filepath.Join(own, "commondir"), "", own)
	for _, dir := range []string{common, own} {
		found, _ := os.ReadDir(dir) // git itself reports a pointer that leads nowhere
		for _, file := range found {
			// Each submodule gets its own directory, and other work trees are the caller's.
			name := file.Name()
			pointer := name == "worktrees" || name == "modules" || name == "commondir" || name == "gitdir" || name == "config.worktree"
			if pointer || strings.HasSuffix(name, ".lock") {
				continue
			}
			if err := l.addFollowed(filepath.Join(dir, name), to+"/"+name, nil); err != nil {
				return err
			}
		}
		if own == common {
			break
		}
	}
	config, err := bounded.ReadFile(filepath.Join(common, "config"), maxGitFileSize)
	if err != nil {
		return nil //nolint:nilerr // git does without one
	}
	config = append(elsewhere.ReplaceAll(config, nil), inCopy...)
	return l.put(to+"/config", entry{files: fstest.MapFS{"config": {Data: config}}, name: "config", mode: 0o600})
}

// addDownloadedGit keeps a pointer as it is, but only one that stays inside the package.
func (l *lister) addDownloadedGit(from, to string) error {
	actual, err := filepath.EvalSymlinks(gitDirOf(from))
	if err != nil || !reach.Within(l.top, actual) {
		return nil //nolint:nilerr // it is passed over like a link that leads out
	}
	return l.addFollowed(from, to, nil)
}
