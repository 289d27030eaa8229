// Package faults interrupts real applies in every way that it can think of, and
// counts the objects that the state then knows nothing about. It needs Linux.
package faults
