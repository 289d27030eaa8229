package workcopy

import (
	"context"
	"maps"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/fetch/pkgstore"
)

// clockStep is the coarsest step of a file system's clock. A file that changed more
// recently could change again under the same time.
const clockStep = 2 * time.Second

// version tells a change of the source, a run's rewrite and damage apart.
type version struct {
	// Source and Copy are checksums of content and mode. They differ after a rewrite.
	Source string `json:"s"`
	Copy   string `json:"c"`
	// While a file's stamp stays the same, it is not read again.
	SourceStamp string `json:"ss,omitempty"`
	CopyStamp   string `json:"cs,omitempty"`
}

func stampOf(path string) string { return stampText(pkgstore.StampOf(path)) }

func stampText(s pkgstore.Stamp) string {
	var text []byte
	for _, number := range []int64{s.Size, int64(s.Mode), s.Modified, s.Changed, int64(s.Inode)} {
		text = append(strconv.AppendInt(text, number, 36), ' ')
	}
	return string(text)
}

// trustedStamp is empty unless every change of the file is sure to change it. That takes
// the time of the last change, which no program can set, and which Windows lacks.
func (e entry) trustedStamp() string {
	if e.path == "" || e.stamp.Changed == 0 || time.Since(time.Unix(0, e.stamp.Changed)) < clockStep {
		return ""
	}
	return stampText(e.stamp) + strconv.Itoa(int(e.mode))
}

func (c *Copy) updateAll(ctx context.Context, tree *os.Root, entries map[string]entry) error {
	versions := make(map[string]version, len(c.Paths))
	for _, name := range c.Paths {
		err := ctx.Err()
		if err != nil {
			return err
		}
		e := entries[name]
		if e.mode.IsRegular() {
			versions[name], err = c.updateFile(tree, name, e)
		} else if !e.isAt(c.path(name)) {
			c.Touch()
			err = e.copyTo(tree, name)
		}
		if e.canDoWithout(err) {
			delete(versions, name)
			err = tree.RemoveAll(name)
		}
		if err != nil {
			return err
		}
	}
	c.verified = true
	return c.saveVersions(versions)
}

func (c *Copy) updateFile(tree *os.Root, name string, e entry) (now version, err error) {
	was := c.Versions[name]
	now = was
	now.SourceStamp = e.trustedStamp()
	if now.SourceStamp == "" || now.SourceStamp != was.SourceStamp {
		if now.Source, err = e.checksum(); err != nil {
			return now, err
		}
	}
	if now.Source != was.Source {
		now.Copy = now.Source
		now.CopyStamp = ""
	}
	target := c.path(name)
	if stampOf(target) == now.CopyStamp {
		return now, nil
	}
	if checksumOf(target) != now.Copy {
		c.Touch()
		now.Copy = now.Source
		err = e.copyTo(tree, name)
	}
	now.CopyStamp = stampOf(target)
	return now, err
}

func (c *Copy) saveVersions(versions map[string]version) error {
	if maps.Equal(versions, c.Versions) {
		return nil
	}
	c.Versions = versions
	return c.save()
}

// AcceptRewrites is for the end of a call. A file that has changed since its start then
// stays as it is until the source's own version changes. Any other change is damage,
// as is an emptied file: the next call undoes it.
func (c *Copy) AcceptRewrites() error {
	if !c.verified || c.InPlace {
		return nil
	}
	versions := maps.Clone(c.Versions)
	for i, stamp := range c.stamps() {
		name := c.Paths[i]
		v, isFile := versions[name]
		if !isFile || stampText(stamp) == v.CopyStamp || stamp.Size == 0 {
			continue
		}
		if sum := checksumOf(c.path(name)); sum != "" {
			v.Copy = sum
			v.CopyStamp = stampText(stamp)
			versions[name] = v
		}
	}
	return c.saveVersions(versions)
}

// stamps returns that of each of the copy's paths. A large package has enough for every core.
func (c *Copy) stamps() []pkgstore.Stamp {
	const share = 1000
	stamps := make([]pkgstore.Stamp, len(c.Paths))
	var workers sync.WaitGroup
	for first := 0; first < len(c.Paths); first += share {
		workers.Go(func() {
			for i := first; i < min(first+share, len(c.Paths)); i++ {
				stamps[i] = pkgstore.StampOf(c.path(c.Paths[i]))
			}
		})
	}
	workers.Wait()
	return stamps
}
