//go:build !linux

package supervise

// stamp does nothing here, where processes are found by their group or job.
func (mark) stamp(int) {}
