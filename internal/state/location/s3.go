package location

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// oldEndpoints has the names that the members of endpoints had before Terraform 1.6.
var oldEndpoints = map[string]string{"s3": "endpoint", "dynamodb": "dynamodb_endpoint", "iam": "iam_endpoint", "sts": "sts_endpoint"}

// fitS3 rewrites the caller's settings for a Terraform that predates some of them.
// Only Settings change, so the state's identity is the same for every version.
func (l *Location) fitS3(r Request) error {
	if r.OldS3 || r.NoS3SkipChecksum {
		delete(l.Settings, "skip_s3_checksum")
	}
	if r.OldS3 || r.NoS3SkipAccount {
		delete(l.Settings, "skip_requesting_account_id")
	}
	if !r.OldS3 {
		return nil
	}
	if style := l.Settings["use_path_style"]; style != nil {
		l.Settings["force_path_style"] = style
	}
	delete(l.Settings, "use_path_style")
	return l.renameEndpoints()
}

// renameEndpoints drops no address, since its requests would then go to AWS.
func (l *Location) renameEndpoints() error {
	endpoints := nested(l.Settings["endpoints"])
	if endpoints == nil {
		return nil
	}
	for _, service := range slices.Sorted(maps.Keys(endpoints)) {
		address := endpoints[service]
		name, known := oldEndpoints[service]
		switch {
		case address == nil:
		case !known:
			return fault.Invalid.Errorf("Terraform before 1.6 has no setting for endpoints.%s: leave it out, or use a later version", service)
		case l.all[name] != nil && l.Setting(name) != fmt.Sprint(address):
			return fault.Invalid.Errorf("the s3 backend's %s and endpoints.%s differ: leave one out", name, service)
		default:
			l.Settings[name] = address
		}
	}
	delete(l.Settings, "endpoints")
	return nil
}
