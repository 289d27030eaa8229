package testcloud

import "os"

// FallDue has time run out for what has that name. No read of an object shows it.
func (c Cloud) FallDue(name string) error { return os.WriteFile(c.path(name+".due"), nil, 0o600) }

// IsDue reports whether time has run out for what has that name.
func (c Cloud) IsDue(name string) bool { return c.has(name + ".due") }
