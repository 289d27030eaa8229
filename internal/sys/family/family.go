// Package family ends a program together with all that it has started. Unlike
// package supervise it leaves the program in its caller's process group, so that
// signals and the terminal reach it as they would without tfsafe.
package family
