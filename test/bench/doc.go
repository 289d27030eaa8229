// Package bench measures tfsafe against terraform-exec ("make bench"), and how its own cost grows with
// the work ("make bench-growth"). It also has the soak of the quick check ("make soak"). It needs Linux.
package bench
