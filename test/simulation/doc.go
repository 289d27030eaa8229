// Package simulation runs the real ledger, guard and journal reader against models in
// memory of a backend, Terraform, a cloud, three machines' disks and a caller's status.
//
// A history is a list of steps made from a seed, and replays exactly. A failure prints
// its seed, and the test's flag -seed plays that history alone.
package simulation
