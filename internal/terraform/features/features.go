// Package features is the one table of what differs between the supported versions
// of Terraform and OpenTofu.
package features

import goversion "github.com/hashicorp/go-version"

// Set is what one binary does.
type Set struct {
	OpenTofu bool
	// ConstVariables is set if variables can choose a module's source. All commands
	// that load the modules then take them: get, init, show, state pull and state push.
	ConstVariables bool
	// NoApplyVariables is set if apply refuses -var-file beside a saved plan, although
	// state encryption can need variables before the plan is read.
	NoApplyVariables bool
	// ForgettingFailsDestroy is set if a destroy that forgets an object exits with 1,
	// unless it is given -suppress-forget-errors.
	ForgettingFailsDestroy bool
	// OwnVersionConstraints is set if required_version counts only in .tofu files,
	// and a language block can constrain the version too.
	OwnVersionConstraints bool
	// ImportsImplyProviders is set if an import block makes the root module need a
	// provider, even where its target is in a child that has another.
	ImportsImplyProviders bool
	// RoundsNumbers is set if some whole numbers from 2^63 up lose digits in a plan.
	RoundsNumbers bool
	// IsSensitive is set if there is a function issensitive.
	IsSensitive bool
	// Tests is set if a module can have test files, which validate then reads.
	Tests bool
	// SecretsByLabel is set if the kubernetes backend finds a state by its labels, and splits a large one.
	SecretsByLabel bool
	// OldS3 is set if the s3 backend has its first names for settings.
	OldS3 bool
	// NoS3SkipAccount and NoS3SkipChecksum are set if that backend lacks
	// skip_requesting_account_id, and skip_s3_checksum.
	NoS3SkipAccount, NoS3SkipChecksum bool
}

// Of returns the features of a version. One that cannot be read, as the empty one,
// stands for Terraform 1.14 or OpenTofu 1.11.
func Of(openTofu bool, version string) Set {
	have, err := goversion.NewVersion(version)
	before := func(first string) bool {
		return err == nil && have.Core().LessThan(goversion.Must(goversion.NewVersion(first)))
	}
	since := func(first string) bool { return err == nil && !before(first) }
	if openTofu {
		return Set{
			OpenTofu: true, ConstVariables: true, ImportsImplyProviders: true, IsSensitive: true, Tests: true,
			NoApplyVariables: before("1.11"), ForgettingFailsDestroy: since("1.12"), OwnVersionConstraints: since("1.12"),
		}
	}
	return Set{
		ConstVariables: since("1.15"), ImportsImplyProviders: before("1.7"), IsSensitive: !before("1.8"), SecretsByLabel: !before("1.6"),
		OldS3: before("1.6"), NoS3SkipAccount: before("1.6.1"), NoS3SkipChecksum: before("1.6.3"), RoundsNumbers: before("1.9"),
		Tests: !before("1.6"),
	}
}

// Unattended are the variables that keep every version from prompting, or looking for a newer one.
var Unattended = []string{"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "GIT_TERMINAL_PROMPT=0"}
