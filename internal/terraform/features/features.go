// Package features is the one table of what differs between the supported versions
// of Terraform and OpenTofu.
package features

import goversion "github.com/hashicorp/go-version"

// Set is what one binary does.
type Set struct {
	OpenTofu bool
	// InitVariables is set if init and get take variables.
	InitVariables bool
	// IsSensitive is set if there is a function issensitive.
	IsSensitive bool
	// OldS3 is set if the s3 backend has its first names for settings.
	OldS3 bool
	// NoS3SkipAccount and NoS3SkipChecksum are set if that backend lacks
	// skip_requesting_account_id, and skip_s3_checksum.
	NoS3SkipAccount, NoS3SkipChecksum bool
}

// Of returns the features of a version.
func Of(openTofu bool, version string) Set {
	if openTofu {
		return Set{OpenTofu: true, InitVariables: true, IsSensitive: true}
	}
	have, err := goversion.NewVersion(version)
	since := func(first string) bool {
		return err == nil && !have.Core().LessThan(goversion.Must(goversion.NewVersion(first)))
	}
	return Set{
		InitVariables: since("1.15"), IsSensitive: since("1.8"),
		OldS3: !since("1.6"), NoS3SkipAccount: !since("1.6.1"), NoS3SkipChecksum: !since("1.6.3"),
	}
}
