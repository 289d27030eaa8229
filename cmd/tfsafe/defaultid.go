package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/engine/rundir"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

func runsIn(dir string) string { return filepath.Join(dir, "runs") }

// defaultID is the source's real path or address, without the workspace. For a path that
// leads through a link it is the first such ID, so that moving the link changes nothing.
func (f *runFlags) defaultID(dir, address string) (string, error) {
	id, err := source.Identity(address, f.moduleVersion)
	given, _ := filepath.Abs(address)
	if _, noFile := os.Lstat(given); err != nil || id == given || !filepath.IsAbs(id) || noFile != nil && strings.Contains(address, "//") {
		return id, err
	}
	note := filepath.Join(runsIn(dir), ".links", backend.Name(given))
	first, _ := os.ReadFile(note) // there is none at first
	deployed := rundir.IDs(runsIn(dir))
	for i, other := range deployed {
		deployed[i], _, _ = strings.Cut(other, "#")
	}
	ambiguous := func(why string) error {
		return fault.Invalid.Errorf("%s leads through a link that may have moved, and %s: name the deployment with --id", address, why)
	}
	switch hasFirst, hasOwn := slices.Contains(deployed, string(first)), slices.Contains(deployed, id); {
	case hasFirst && hasOwn && string(first) != id:
		return "", ambiguous(fmt.Sprintf("there are deployments of both %q and %q", first, id))
	case hasFirst:
		return string(first), nil
	case hasOwn:
	case slices.ContainsFunc(f.backend.settings, func(setting string) bool { return strings.Contains(setting, "{id}") }):
		return "", ambiguous(fmt.Sprintf("its state is named after an ID, which is now %q", id))
	default:
		if i := slices.IndexFunc(deployed, func(other string) bool { return differInTargetOnly(given, id, other) }); i >= 0 {
			return "", ambiguous(fmt.Sprintf("it may be the deployment %q", deployed[i]))
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return id, errors.Join(os.MkdirAll(filepath.Dir(note), 0o700), atomicfile.Write(note, []byte(id), 0o600))
}

// differInTargetOnly reports whether two real paths differ in just one name, which the
// first has from a link in the given path.
func differInTargetOnly(given, actual, other string) bool {
	split := func(path string) []string { return strings.Split(path, string(filepath.Separator)) }
	names, others, differences := split(actual), split(other), 0
	for i, name := range names {
		if len(others) != len(names) || name != others[i] && slices.Contains(split(given), name) {
			return false
		} else if name != others[i] {
			differences++
		}
	}
	return differences == 1
}
