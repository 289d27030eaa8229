package supervise

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ApplyLogName is the base name of an apply's log. Only that log has holds, which spares
// every other command a listing of its directory.
const ApplyLogName = "apply"

const holdSuffix = ".hold-"

// Hold is called by a descendant of an apply, while it does work that should not be cut off.
// If the apply dies, its processes are left alive until every hold has been released,
// or the time for an orderly stop has passed.
func (l Log) Hold() (release func(), err error) {
	file, err := os.CreateTemp(filepath.Dir(string(l)), filepath.Base(string(l))+holdSuffix+"*")
	if err != nil {
		return nil, err
	}
	release = func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	if err := markInUse(file); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// holds returns the paths of the files that stand for holds, released or not.
func (l Log) holds() (paths []string) {
	dir, name := filepath.Split(string(l))
	if name != ApplyLogName {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+holdSuffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// awaitHolds waits, after the program has ended, until every hold is released or the time for a stop has passed.
func (l Log) awaitHolds(ctx context.Context, grace time.Duration) error {
	deadline := time.Now().Add(timeToStop(grace))
	return waitWhile(ctx, func() bool { return time.Now().Before(deadline) && l.isHeld() })
}

// outlastHolds is awaitHolds for the program's own host, whose context may have ended. It
// waits no longer than the program could have taken to stop.
func (l Log) outlastHolds(ctx context.Context, n *note) {
	if !l.isHeld() {
		return
	}
	waiting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	go func() {
		_ = waitWhile(waiting, l.isHeld)
		close(released)
	}()
	l.closesWithin(ctx, n, released, timeToStop(n.Grace)-n.sinceInterrupt())
	cancel()
	<-released
}

func (l Log) isHeld() bool { return slices.ContainsFunc(l.holds(), inUse) }

func timeToStop(grace time.Duration) (total time.Duration) {
	for _, wait := range waitsAfterInterrupts(grace) {
		total += wait
	}
	return total
}
