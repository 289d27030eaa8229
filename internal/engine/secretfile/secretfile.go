// Package secretfile names every file that tfsafe or Terraform writes into a
// deployment's private directory, and that can hold a secret.
package secretfile

import (
	"os"
	"path/filepath"
)

// These last no longer than a call. Names are relative to the private directory.
const (
	Variables       = "variables.tfvars.json"
	CLIConfig       = "cli.tfrc"
	BackendSettings = "backend.json"
	Plan            = "plan"
	PushedState     = "pushed.tfstate"
	// CommandLog and LockCheckLog are the stems of commands' output files.
	CommandLog   = "command"
	LockCheckLog = "lock-check"
)

// These also last no longer than a call, and are in the root module's directory.
// Of several override files, or files of variables, the last by name wins.
const (
	Generated         = "zzz_tfsafe.tf.json"
	GeneratedOverride = "zzz_tfsafe_override.tf.json"
	AutoVariables     = "~tfsafe.auto.tfvars.json"
)

// These outlast a call, since they may hold the only record of an object. So do an
// apply's journal until it has been read, and the local states.
const (
	// ErroredState is where Terraform puts a state that the backend refused, in the
	// root module's directory. RescuedState is where tfsafe then keeps it.
	ErroredState = "errored.tfstate"
	RescuedState = "unsaved.tfstate"
	// AbandonedPrefix starts the name of a rescued state that will not be stored.
	AbandonedPrefix = "abandoned-"
)

// BackendRecord, in the root module's .terraform, is init's copy of the backend's
// settings. It outlasts a call so that init need not run again.
const BackendRecord = "terraform.tfstate"

// RemoveTransient deletes the files that last no longer than a call, and parts of a
// rescued state that a crash has left. What it cannot delete stays private, and
// goes with the next call.
func RemoveTransient(private, rootModule string) {
	entries, _ := os.ReadDir(private)
	for _, entry := range entries {
		for _, pattern := range []string{
			Variables, CLIConfig, BackendSettings, Plan, PushedState, CommandLog + ".*", LockCheckLog + ".*", "." + RescuedState + ".*",
		} {
			if matched, _ := filepath.Match(pattern, entry.Name()); matched {
				_ = os.Remove(filepath.Join(private, entry.Name()))
			}
		}
	}
	for _, name := range []string{Generated, GeneratedOverride, AutoVariables} {
		_ = os.Remove(filepath.Join(rootModule, name))
	}
}
