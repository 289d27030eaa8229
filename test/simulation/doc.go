// Package simulation runs the engine's real verbs, with the ledger, the guard and the journal
// reader, against models in memory of two backends, Terraform, a cloud, three machines' disks
// and a caller's status.
//
// A history is a list of steps made from a seed, and replays exactly. A failure prints
// its seed, and the test's flag -seed plays that history alone.
//
// The checks are in invariants_test.go, promises_test.go and convergence_test.go. Each case
// in which one does not apply is in exemptions_test.go.
package simulation
