// Package twin plays generated histories twice, with plain Terraform or OpenTofu and with
// tfsafe, each against a cloud of its own. After each run the two must agree.
//
// A history is a module and a list of steps, made from a seed. A failure prints its seed
// and the shortest history that still fails, and the test's flag -seed plays that seed alone.
//
// What is compared is in compare_test.go and order_test.go. A second kind of history kills tfsafe's
// run, and control_test.go has how plain Terraform is then brought to the same point.
package twin
