//go:build !unix

package workcopy

import "time"

// setLinkTime has nothing to do, since a copy has no links here.
func setLinkTime(string, time.Time) {}
