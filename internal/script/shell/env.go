package shell

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// defaultPath is what $PATH reads as if the caller gave none. It is not searched unless the script extends it.
const defaultPath = "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin:."

// SplitPath splits a search path. On Windows it also understands what
// PATH=dir:$PATH makes of one.
func SplitPath(path string) []string {
	if !windows {
		return filepath.SplitList(path)
	}
	var dirs []string
	for _, entry := range filepath.SplitList(path) {
		for parts := strings.Split(entry, ":"); len(parts) > 0; parts = parts[1:] {
			dir := parts[0]
			if len(dir) == 1 && dir != "." && len(parts) > 1 && strings.IndexAny(parts[1], `/\`) == 0 {
				dir += ":" + parts[1]
				parts = parts[1:]
			}
			if dir != "" {
				dirs = append(dirs, tools.MapTemp(dir))
			}
		}
	}
	return dirs
}

// exported lists the variables that a program gets. An inner variable that is not
// exported, or has no value, does not hide an outer one from it.
func (s *shell) exported() []string {
	pairs := map[string]string{}
	for _, inner := range s.scopes {
		for name, v := range inner.variables {
			text, isSet := v.get(place{})
			switch {
			case !isSet || v.isArray() || !v.is('x') && text == defaultPath:
			case name == "PATH" && windows:
				pairs[name] = "PATH=" + strings.Join(SplitPath(text), ";")
			case windows && strings.EqualFold(name, "PATH"): // it would replace PATH there
			case v.is('x') || name == "PATH": // the host needs PATH to find commands
				pairs[name] = name + "=" + text
			}
		}
	}
	return slices.Sorted(maps.Values(pairs))
}
