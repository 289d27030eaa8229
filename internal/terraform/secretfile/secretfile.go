// Package secretfile names every file that tfsafe or Terraform writes into a
// deployment's private directory, and that can hold a secret.
package secretfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// These last no longer than a call. Names are relative to the private directory.
const (
	Variables        = "variables.tfvars.json"
	ProviderSettings = "providers.json"
	CLIConfig        = "cli.tfrc"
	BackendSettings  = "backend.json"
	Plan             = "plan"
	PushedState      = "pushed.tfstate"
	DebugLog         = "debug.log"
	// ScratchState is for OpenTofu to encrypt or decrypt.
	ScratchState = "scratch.tfstate"
	// CredentialFiles is a directory. So is StandIn, in which a command runs that must not see the root module's own.
	StandIn         = "stand-in"
	CredentialFiles = "credentials"
	// CommandLog and LockCheckLog are the stems of commands' output files.
	CommandLog   = "command"
	LockCheckLog = "lock-check"
)

// These hold no secret, and are in the root module's directory for the length of a call.
// Each may have a twin whose name ends in ".json". Of several override files, the last
// by name wins.
const (
	Generated         = "zzz_tfsafe.tf"
	GeneratedOverride = "zzz_tfsafe_override.tf"
	// GeneratedLockCheck is there only while locking is probed.
	GeneratedLockCheck = "zzz_tfsafe_lock_check.tf"
)

// AutoVariables is in the root module's directory during an apply that can get its variables
// in no other way. Of several files of variables, the last by name wins.
const AutoVariables = "~tfsafe.auto.tfvars.json"

// These outlast a call, since they may hold the only record of an object. So do an
// apply's journal until it has been read, and the local states.
const (
	// ErroredState is where Terraform puts a state that the backend refused, in the
	// root module's directory. RescuedState is where tfsafe then keeps it.
	ErroredState = "errored.tfstate"
	RescuedState = "unsaved.tfstate"
	// AbandonedPrefix starts the name of a rescued state that will not be stored.
	AbandonedPrefix = "abandoned-"
	// Recordings is the directory for the gateway's notes and the providers' answers.
	Recordings = "recordings"
)

// LastCheck stays between calls. It holds a salted digest of the inputs and the state, which
// would let a reader test a guess at a secret.
const LastCheck = "last-check.json"

// Transcript stays too, encrypted. It holds all that a plan has sent to its providers. NoQuickCheck
// has no secret: it is a digest of the reason that was last given why there is no transcript.
const (
	Transcript   = "transcript.sealed"
	NoQuickCheck = "no-quick-check"
)

// DataDir, in the private directory, is Terraform's TF_DATA_DIR. BackendRecord, in there,
// is init's copy of the backend's settings, and lasts no longer than a call.
// SealedBackendRecord is that file encrypted, which stays so that init need not run again.
const (
	DataDir             = "data"
	BackendRecord       = "terraform.tfstate"
	SealedBackendRecord = "backend.sealed"
)

// BesideDir is the module in which commands reach the receipt beside the state. It has a DataDir of its own.
const BesideDir = "beside"

// RemoveTransient deletes the files that last no longer than a call, and parts of a
// rescued state that a crash has left. What it cannot delete stays private, and
// goes with the next call.
func RemoveTransient(private, rootModule string) {
	entries, _ := os.ReadDir(private)
	for _, entry := range entries {
		for _, pattern := range []string{
			Variables, ProviderSettings, CLIConfig, BackendSettings, Plan, PushedState, DebugLog, CredentialFiles, StandIn,
			CommandLog + ".*", LockCheckLog + ".*", "." + RescuedState + ".*", ScratchState + "*",
		} {
			if matched, _ := filepath.Match(pattern, entry.Name()); matched {
				_ = os.RemoveAll(filepath.Join(private, entry.Name()))
			}
		}
	}
	_ = RemoveGenerated(rootModule)
	_ = os.Remove(filepath.Join(rootModule, AutoVariables))
	_ = os.Remove(filepath.Join(private, DataDir, BackendRecord))
	_ = os.Remove(filepath.Join(private, BesideDir, DataDir, BackendRecord))
	_ = os.Remove(filepath.Join(private, upgrade.BackendRecordInClear))
}

// generated has the override files first. The others keep plain Terraform from running, and so must outlast them.
var generated = []string{GeneratedOverride, GeneratedOverride + ".json", GeneratedLockCheck, Generated + ".json", Generated}

// IsGenerated reports whether a file in a module's directory is tfsafe's.
func IsGenerated(name string) bool { return slices.Contains(generated, name) || name == AutoVariables }

// RemoveGenerated deletes tfsafe's configuration files from a root module.
func RemoveGenerated(rootModule string) (err error) {
	for _, name := range generated {
		err = errors.Join(err, os.RemoveAll(filepath.Join(rootModule, name)))
	}
	return err
}
