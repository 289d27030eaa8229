//go:build !unix

package tempdir

import "errors"

// ForSockets finds no directory here, where plugins listen on loopback.
func ForSockets(...string) string { return "" }

// MakePrivate makes no directory here.
func MakePrivate(string) error { return errors.ErrUnsupported }

// CheckPrivate accepts no directory here.
func CheckPrivate(string) error { return errors.ErrUnsupported }
