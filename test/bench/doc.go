// Package bench measures tfsafe against terraform-exec, and how its own cost grows
// with the work. Run it with "make bench". It needs Linux.
package bench
