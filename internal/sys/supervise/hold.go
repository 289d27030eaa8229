package supervise

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const holdSuffix = ".hold-"

// Hold is for a descendant of the program, while it does work that should not be cut off.
// If the program dies, its processes are left alive until every hold has been released,
// or the time for an orderly stop has passed.
func (l Log) Hold() (release func(), err error) {
	file, err := os.CreateTemp(filepath.Dir(string(l)), filepath.Base(string(l))+holdSuffix+"*")
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = file.Close(), os.Remove(file.Name()) }
	if err := markInUse(file); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (l Log) holds() (paths []string) {
	dir, name := filepath.Split(string(l))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+holdSuffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// awaitHolds is for once the program has ended.
func (l Log) awaitHolds(ctx context.Context, grace time.Duration) error {
	deadline := time.Now()
	for _, wait := range waitsAfterInterrupts(grace) {
		deadline = deadline.Add(wait)
	}
	return waitWhile(ctx, func() bool { return time.Now().Before(deadline) && slices.ContainsFunc(l.holds(), inUse) })
}
