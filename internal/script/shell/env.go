package shell

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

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
				dir, parts = dir+":"+parts[1], parts[1:]
			}
			if dir != "" {
				dirs = append(dirs, tools.MapTemp(dir))
			}
		}
	}
	return dirs
}

// exported lists the variables that a program gets.
func (s *shell) exported(env expand.Environ) []string {
	pairs := map[string]string{}
	for name := range env.Each {
		variable := env.Get(name)
		// The host needs PATH to find commands.
		if !variable.Exported && name != "PATH" || !variable.IsSet() || variable.Kind != expand.String || strings.HasPrefix(name, private) {
			continue
		}
		name, _, _ = strings.Cut(name, spellingMark)
		key, value := name, variable.Str
		if windows && strings.EqualFold(name, "PATH") {
			key, value = "PATH", strings.Join(SplitPath(value), ";")
		}
		pairs[key] = name + "=" + value
	}
	return slices.Sorted(maps.Values(pairs))
}
