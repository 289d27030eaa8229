package location

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/tfsafe/tfsafe/internal/text"
)

// BesideSuffix ends the name of the place where tfsafe keeps a state's receipt.
const BesideSuffix = ".tfsafe"

// maxName is the length of a PostgreSQL name and of a Kubernetes label.
const maxName = 63

// Beside is a second state in the same backend, which no listing shows as a workspace of the first.
type Beside struct {
	// Settings replace the state's, and make this the default workspace. Nil takes one away.
	Settings map[string]any
	// Needs names what the login must be allowed.
	Needs string
}

// Beside returns the place beside a workspace's state. It reports false for a backend on which
// Terraform reaches none. A lock or a digest would only be something for a kill to leave behind.
func (l *Location) Beside(workspace string) (Beside, bool) {
	named := func(separator string) string {
		if workspace == DefaultWorkspace {
			return ""
		}
		return separator + workspace
	}
	one := func(setting, value, needs string) (Beside, bool) {
		return Beside{map[string]any{setting: value}, needs + " " + text.ShellWord(value)}, true
	}
	switch l.Type {
	case "s3":
		key := l.ObjectKey(workspace) + BesideSuffix
		return Beside{map[string]any{"key": key, "dynamodb_table": nil, "use_lockfile": nil}, "s3:GetObject and s3:PutObject on " + text.ShellWord(key)}, true
	case "oci":
		key := cmp.Or(l.Setting("key"), "terraform.tfstate")
		if workspace != DefaultWorkspace {
			key = path.Join(cmp.Or(l.Setting("workspace_key_prefix"), "tf-state-env"), workspace, key)
		}
		return one("key", key+BesideSuffix, "to read and write the object")
	case "cos":
		return one("key", cmp.Or(l.ObjectKey(workspace), "terraform.tfstate")+BesideSuffix, "to read and write the object")
	case "oss": // which takes anything below its prefix for a workspace
		return one("prefix", strings.Trim(cmp.Or(l.Setting("prefix"), "env:"), "/")+BesideSuffix+named("/"), "to read and write the objects below")
	case "gcs":
		return one("prefix", path.Join(l.Setting("prefix"), workspace+".tfstate"+BesideSuffix), "to get, list, create and delete the objects below")
	case "azurerm":
		return one("key", l.Setting("key")+BesideSuffix+named("env:"), "to read, write and lease the blob")
	case "consul":
		return one("path", strings.TrimRight(l.Setting("path"), "/")+BesideSuffix+named("-env:"), "to read and write the key")
	case "pg":
		schema := cmp.Or(l.Setting("schema_name"), "terraform_remote_state") + named(".")
		return one("schema_name", shortened(schema, BesideSuffix), "CREATE on the database, or all rights in a table like the state's in the schema")
	case "kubernetes":
		suffix := shortened(l.Setting("secret_suffix")+named("-"), "-tfsafe")
		return Beside{map[string]any{"secret_suffix": suffix, "labels": nil}, "to use the Secret and the Lease for the secret_suffix " + text.ShellWord(suffix)}, true
	default:
		return Beside{}, false
	}
}

// shortened joins a name and its suffix. PostgreSQL would cut a long one off, and so arrive at the state's own schema.
func shortened(name, suffix string) string {
	if len(name)+len(suffix) <= maxName {
		return name + suffix
	}
	suffix = "-" + text.Digest(name)[:8] + suffix
	return strings.TrimRight(strings.ToValidUTF8(name[:maxName-len(suffix)], ""), ".") + suffix
}

// BesideAddress returns the address of the place beside an http backend's state.
func (l *Location) BesideAddress() (string, error) {
	address, err := url.Parse(l.Setting("address"))
	if err != nil {
		return "", err
	}
	escaped := cmp.Or(strings.TrimRight(address.EscapedPath(), "/"), "/") + BesideSuffix
	address.RawPath = escaped
	address.Path, err = url.PathUnescape(escaped)
	return address.String(), err
}

// ReadingCreates reports whether Terraform makes a record for a state that it only reads.
func (l *Location) ReadingCreates() bool {
	return l.Type == "gcs" || l.Type == "azurerm" || l.Type == "pg" || l.Type == "kubernetes"
}
