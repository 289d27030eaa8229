package shell

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	escapedCharacter = regexp.MustCompile(`(?s)\\(.)`)
	wildcard         = regexp.MustCompile(`(?s)[*?]|\[.*\]`)
	extendedWildcard = regexp.MustCompile(`[+@!]\(`)
)

func (s *shell) hasWildcard(pattern string) bool {
	bare := escapedCharacter.ReplaceAllString(pattern, "_")
	return wildcard.MatchString(bare) || s.options["extglob"] && extendedWildcard.MatchString(bare)
}

// glob returns the files that a field names, or else the field.
func (s *shell) glob(pieces []piece) []string {
	mayMatch := slices.ContainsFunc(pieces, func(p piece) bool { return p.kind != quoted && strings.ContainsAny(p.text, "*?[(") })
	if !mayMatch || s.options["noglob"] || !s.hasWildcard(asPattern(pieces)) {
		return []string{join(pieces)}
	}
	found := []string{""}
	segments := strings.Split(asPattern(pieces), "/")
	for i, segment := range segments {
		var next []string
		for _, dir := range found {
			for _, name := range s.namesIn(dir, segment) {
				if i < len(segments)-1 {
					name += "/"
				}
				next = append(next, dir+name)
			}
		}
		found = next
	}
	found = slices.DeleteFunc(found, func(name string) bool {
		info, err := os.Lstat(s.hostPath(name))
		return err != nil || strings.HasSuffix(name, "/") && info.Mode().IsRegular()
	})
	if len(found) == 0 && !s.options["nullglob"] {
		return []string{join(pieces)}
	}
	slices.SortFunc(found, s.collate)
	return found
}

func (s *shell) namesIn(dir, pattern string) (names []string) {
	if !s.hasWildcard(pattern) {
		return []string{escapedCharacter.ReplaceAllString(pattern, "$1")}
	}
	if pattern == "**" && s.options["globstar"] {
		s.refuse("the pattern **")
	}
	entries, _ := os.ReadDir(s.hostPath(dir + ".")) // what cannot be read holds no match
	for _, entry := range entries {
		if !s.matchesWith("", pattern, entry.Name(), s.options["extglob"]) {
			continue
		}
		hidden := entry.Name()[0] == '.' && pattern[0] != '.' && !s.options["dotglob"]
		if hidden && (strings.Contains(pattern, "(.") || strings.Contains(pattern, "|.")) {
			s.refuse("the pattern %s", pattern)
		}
		if !hidden {
			names = append(names, entry.Name())
		}
	}
	return names
}
