// Package simulation runs the real ledger, guard and journal reader against models in
// memory of a backend, Terraform, a cloud, three machines' disks and a caller's status.
//
// A history is a list of steps made from a seed, and replays exactly. To replay one:
//
//	go test ./test/simulation -run Histories -seed 1234 -v
package simulation
