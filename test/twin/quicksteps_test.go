package twin

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// idle changes nothing.
type idle struct{}

func (idle) take(*world) {}

// touch changes a reader's file. For the provider's function, time runs out instead.
type touch struct {
	reader reader
	how    touching
}

type touching string

const (
	rewrite touching = "write another text of the same length"
	resave  touching = "write the same text"
	erase   touching = "erase"
	restore touching = "write the first text"
)

func (c touch) take(w *world) {
	q := w.quick
	switch {
	case c.reader.source == expiry && c.how != resave:
		require.NoError(w.t, w.safe.cloud.FallDue(c.reader.name()))
	case c.how == erase:
		require.NoError(w.t, os.RemoveAll(q.pathOf(c.reader)))
	default:
		q.editions[c.reader] = map[touching]int{rewrite: q.editions[c.reader] + 1, resave: q.editions[c.reader]}[c.how]
		q.save(c.reader)
	}
}

// stray writes a file that nothing reads.
type stray struct{ inside bool }

func (s stray) take(w *world) {
	dir := w.quick.outside
	if s.inside {
		dir = w.safe.source
	}
	testenv.WriteFiles(w.t, dir, map[string]string{"stray.txt": "stray"})
}

// fallDue has time run out for an object, which only the provider's plan for it shows.
type fallDue struct{ nth int }

func (f fallDue) take(w *world) {
	o, found := w.nthObject(w.safe.cloud, f.nth)
	if found {
		require.NoError(w.t, w.safe.cloud.FallDue(o.Stamp()))
	}
}

// passDeadline waits for the time that the module compares plantimestamp with.
type passDeadline struct{}

func (passDeadline) take(w *world) { time.Sleep(time.Until(w.quick.deadline)) }

// outliveMaxAge gives the next check a MaxAge that has run out.
type outliveMaxAge struct{}

func (outliveMaxAge) take(w *world) { w.quick.outlived = true }

func (q *quick) pathOf(r reader) string {
	if r.place == outside || r.place == linked {
		return filepath.Join(q.outside, filepath.Base(r.path()))
	}
	return filepath.Join(q.source, r.path())
}

// save writes the present edition of a reader's file. A link gets a new target, as in a mounted ConfigMap.
func (q *quick) save(r reader) {
	path := q.pathOf(r)
	text := fmt.Sprint("edition-", q.editions[r])
	if r.place == linked {
		require.NoError(q.t, os.RemoveAll(path))
		require.NoError(q.t, os.Symlink(path+text, path))
		path += text
	}
	testenv.WriteFiles(q.t, filepath.Dir(path), map[string]string{filepath.Base(path): text})
}
