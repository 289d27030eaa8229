//go:build unix && !linux

package fileid

// birth tells nothing here, where a copy can be given the original's time of creation.
func birth(string) string { return "" }
