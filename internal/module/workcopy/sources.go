package workcopy

import "strings"

// Sources maps each file that the copy took from its source to a path where the
// source's version of it can be read. Names are the same on every machine.
func (c Copy) Sources() map[string]string {
	sources := map[string]string{}
	for _, name := range c.contents().Paths {
		sources[strings.TrimPrefix(name, root+"/")] = c.path(name)
	}
	return sources
}
