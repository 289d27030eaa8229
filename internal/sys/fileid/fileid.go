// Package fileid tells a file from its copies.
package fileid

// ID identifies a file that nobody writes to.
type ID struct {
	// Device names the file system for as long as that is mounted.
	Device string
	// File names the file within it. That lasts across mounts and restarts, and a snapshot of the
	// whole file system has the same. It includes a time, since the numbers of inodes are used again.
	File string
}
