//go:build unix && !linux && !darwin

package supervise

// identify cannot tell a process from a later one with its ID here, so an orphan
// is never signalled.
func identify(int) identity { return identity{} }
