package location

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/tfsafe/tfsafe/internal/text"
)

// KeySetting is the setting that holds the default workspace's key, on s3, cos and consul.
func (l *Location) KeySetting() string {
	if l.Type == "consul" {
		return "path"
	}
	return "key"
}

// ObjectKey returns the value of that setting under which the default workspace would
// be the same object as the named one.
func (l *Location) ObjectKey(workspace string) string {
	key := l.Setting(l.KeySetting())
	switch {
	case workspace == DefaultWorkspace:
		return key
	case l.Type == "consul":
		return key + "-env:" + workspace
	case l.Type == "cos":
		return path.Join(workspace, cmp.Or(key, "terraform.tfstate"))
	case l.Value("workspace_key_prefix") == nil:
		return path.Join("env:", workspace, key)
	default:
		return path.Join(l.Setting("workspace_key_prefix"), workspace, key)
	}
}

// DigestRemoval returns the command that deletes the digest which s3 keeps of a state in DynamoDB.
func (l *Location) DigestRemoval(workspace string) string {
	return l.deleteItem(l.ObjectKey(workspace) + "-md5")
}

// LockRemoval says how a person frees a lock that Terraform cannot.
func (l *Location) LockRemoval(workspace string) string {
	switch l.Type {
	case "azurerm":
		blob := l.Setting("key")
		if workspace != DefaultWorkspace {
			blob += "env:" + workspace
		}
		return fmt.Sprintf("run: az storage blob lease break --account-name %s --container-name %s --blob-name %s",
			l.Setting("storage_account_name"), l.Setting("container_name"), text.ShellWord(blob))
	case "gcs":
		return "run: gcloud storage rm " + text.ShellWord("gs://"+path.Join(l.Setting("bucket"), l.Setting("prefix"), workspace+".tflock"))
	case "s3":
		var commands []string
		if l.Setting("use_lockfile") == "true" {
			commands = append(commands, fmt.Sprintf("aws s3api delete-object --bucket %s --key %s%s",
				l.Setting("bucket"), text.ShellWord(l.ObjectKey(workspace)+".tflock"), l.awsFlags("s3")))
		}
		if l.Setting("dynamodb_table") != "" {
			commands = append(commands, l.deleteItem(l.ObjectKey(workspace)))
		}
		return "run: " + strings.Join(commands, " && ")
	default:
		return "remove the lock with the backend's own tools"
	}
}

func (l *Location) deleteItem(name string) string {
	key, _ := json.Marshal(map[string]any{"LockID": map[string]string{"S": l.Setting("bucket") + "/" + name}}) // texts only
	return fmt.Sprintf("aws dynamodb delete-item --table-name %s --key %s%s", l.Setting("dynamodb_table"), text.ShellWord(string(key)), l.awsFlags("dynamodb"))
}

// awsFlags lead the aws command to where the backend goes.
func (l *Location) awsFlags(service string) string {
	var flags string
	if region := cmp.Or(l.Setting("region"), l.env["AWS_REGION"], l.env["AWS_DEFAULT_REGION"]); region != "" {
		flags += " --region " + region
	}
	if profile := l.Setting("profile"); profile != "" {
		flags += " --profile " + text.ShellWord(profile)
	}
	address := cmp.Or(l.Setting("endpoints."+service), l.Setting(oldEndpoints[service]), l.env["AWS_ENDPOINT_URL"])
	if parsed, err := url.Parse(address); err == nil && address != "" {
		parsed.User = nil
		flags += " --endpoint-url " + text.ShellWord(parsed.String())
	}
	return flags
}
