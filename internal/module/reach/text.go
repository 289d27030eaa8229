package reach

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// pathChars matches as much of a path as can be spelt without quotes or a template.
	pathChars = regexp.MustCompile(`[\pL\pN_./\\@+~-]+`)
	// joinedDots matches dots that a function such as join puts before its next argument.
	joinedDots = regexp.MustCompile(`\.\.["']\s*,\s*["']`)
	// repeatedDots matches dots that a for expression repeats.
	repeatedDots = regexp.MustCompile(`\bfor\b.*:\s*"\.\./?"`)

	// These match the end of what stands before a path on its line.
	afterCd         = regexp.MustCompile(`\b(cd|pushd|Set-Location|chdir)\b[^;&|]*$`)
	afterPlainCd    = regexp.MustCompile(`\b(cd|pushd)\s+["']?$`)
	afterSource     = regexp.MustCompile(`\bsource"?\s*[=:]\s*"$`)
	afterPathModule = regexp.MustCompile(`path\.module\)?\}$`)

	// parentOfPath matches functions around path.module or its like, or around a local value.
	parentOfPath = regexp.MustCompile(`((?:\b(?:basename|dirname|abspath)\(\s*)+)(?:"\$\{)?(path\.module|path\.root|path\.cwd|local\.)`)
	absolutePath = regexp.MustCompile(`\bpath\.cwd\b|\babspath\(`)
	// A line of a script takes the parent of its own file, or of a directory.
	takesParent  = regexp.MustCompile(`\bdirname\b|\.parent\b|\bSplit-Path\b|\.parents\[(\d)\]`)
	ownFile      = regexp.MustCompile(`\$\{?0\b|BASH_SOURCE|__file__|__filename|PSCommandPath`)
	ownDirectory = regexp.MustCompile(`(?i)\bpwd\b|cwd\(|__dirname|PSScriptRoot|\$\{?\w*(dir|here)\b`)

	asksGit = regexp.MustCompile(`\bgit(\.exe)?["']?[\s,]+["']?(-[Cc]\b|--(no-pager|git-dir|work-tree)|add|archive|branch|cat-file|commit|config|describe|diff|` +
		`for-each-ref|log|ls-files|ls-tree|merge-base|name-rev|remote|rev-list|rev-parse|show|status|symbolic-ref|tag)|\bdata\s+"git_`)
)

// mayReach spares most files the patterns.
func mayReach(content []byte) bool {
	return slices.ContainsFunc([]string{"..", "git", "dirname", ".parent", "Split-Path"}, func(word string) bool {
		return bytes.Contains(content, []byte(word))
	})
}

func (f *finder) readText(from file, text string) {
	f.Git = f.Git || from.kind != data && strings.Contains(text, "git") && asksGit.MatchString(text)
	if from.kind == configuration {
		f.readParentsInConfiguration(from, text)
	}
	// A relative path starts from the root module, or from the file's own directory, or from where
	// the file has changed to from either.
	cursors := []string{f.root, from.dir}
	for line := range strings.Lines(joinedDots.ReplaceAllString(text, "../")) {
		if f.ctx.Err() != nil {
			return
		}
		if from.kind != configuration && strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		f.readParentsInScript(from, line)
		if from.kind == configuration && strings.Contains(line, "..") && repeatedDots.MatchString(line) {
			f.Unbounded = from.name
		}
		if strings.Contains(line, "..") || strings.Contains(line, "cd ") {
			for _, at := range pathChars.FindAllStringIndex(line, -1) {
				f.readPath(from, cursors, line[max(0, at[0]-200):at[0]], line[at[0]:at[1]], line[at[1]:])
			}
		}
	}
}

// readPath looks at one word that may be a path, and moves the cursors if the text changes to it.
func (f *finder) readPath(from file, cursors []string, before, word, after string) {
	names := strings.Split(strings.ReplaceAll(word, `\`, "/"), "/")
	if !slices.Contains(names, "..") {
		if afterPlainCd.MatchString(before) {
			descend(cursors, word)
		}
		return
	}
	if strings.HasSuffix(before, "from ") { // Python's relative import
		return
	}
	if strings.HasSuffix(before, "$") || strings.HasSuffix(before, "%") { // the first name is a variable's
		names = names[1:]
	}
	relative := path.Join(append([]string{"."}, names...)...)
	// The last name goes on if a template or a pattern follows it.
	var begun *string
	if after != "" && strings.ContainsRune("$%*?[{", rune(after[0])) && names[len(names)-1] != ".." {
		begun = &names[len(names)-1]
		relative = path.Join(append([]string{"."}, names[:len(names)-1]...)...)
	}

	isModule := from.kind == configuration && afterSource.MatchString(before)
	onlyDots := path.Base(relative) == ".."
	bases := append([]string{f.root, from.dir}, cursors...)
	isCd := afterCd.MatchString(before)
	switch {
	case isModule, afterPathModule.MatchString(before), from.kind == data && onlyDots:
		bases = []string{from.dir}
	case isCd && afterPlainCd.MatchString(before):
		bases = cursors
	}
	for _, base := range slices.Clone(bases) {
		target := filepath.Join(base, filepath.FromSlash(relative))
		if begun != nil {
			f.nameAllBegunWith(target, *begun)
			continue
		}
		if strings.HasPrefix(after, " ") && !onlyDots { // a space may be in the name, or end it
			f.nameAllBegunWith(filepath.Dir(target), filepath.Base(target)+" ")
		}
		f.nameWhatExistsOf(target, base)
		if actual, err := filepath.EvalSymlinks(target); err == nil && isModule {
			f.readTree(actual)
		}
	}
	if isCd {
		for i := range cursors {
			cursors[i] = filepath.Join(cursors[i], filepath.FromSlash(relative))
		}
	}
}

// descend moves each cursor that has such a directory, so that the way back out of it is not taken for a way up.
func descend(cursors []string, name string) {
	for i, cursor := range cursors {
		if info, err := os.Stat(filepath.Join(cursor, name)); err == nil && info.IsDir() {
			cursors[i] = filepath.Join(cursor, name)
		}
	}
}

// nameWhatExistsOf names the target, or else the lowest directory on the way to it that is not simply above base.
func (f *finder) nameWhatExistsOf(target, base string) {
	for name := target; name == target || !Within(name, base); name = filepath.Dir(name) {
		if _, err := os.Lstat(name); err == nil {
			f.name(name)
			return
		}
	}
}

func (f *finder) nameAllBegunWith(dir, prefix string) {
	entries, err := os.ReadDir(dir)
	if err == nil && prefix == "" {
		f.name(dir)
		return
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			f.name(filepath.Join(dir, entry.Name()))
		}
	}
}

func (f *finder) readParentsInConfiguration(from file, text string) {
	if !strings.Contains(text, "dirname(") {
		return
	}
	for _, match := range parentOfPath.FindAllStringSubmatch(text, -1) {
		functions := match[1]
		base := f.root
		if match[2] == "path.module" {
			base = from.dir
		}
		onlyItsName := strings.HasPrefix(functions, "basename")
		mayBeOwnPath := match[2] != "local." || absolutePath.MatchString(text)
		if !onlyItsName && mayBeOwnPath {
			f.name(up(base, strings.Count(functions, "dirname")))
		}
	}
}

func (f *finder) readParentsInScript(from file, line string) {
	if !strings.Contains(line, "dirname") && !strings.Contains(line, ".parent") && !strings.Contains(line, "Split-Path") {
		return
	}
	levels := 0
	for _, match := range takesParent.FindAllStringSubmatch(line, -1) {
		more, _ := strconv.Atoi(match[1]) // only Python's parents has a number
		levels += 1 + more
	}
	switch {
	case ownFile.MatchString(line):
		f.name(up(from.dir, levels-1))
	case from.kind == configuration && !strings.Contains(line, "$(dirname"):
	case ownDirectory.MatchString(line):
		f.name(up(from.dir, levels))
		f.name(up(f.root, levels))
	}
}

func up(dir string, levels int) string {
	for range levels {
		dir = filepath.Dir(dir)
	}
	return dir
}
