package recipe

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/outputs"
)

// Output is what a recipe made.
type Output struct {
	// Values are for anyone to see, and Secrets are not. A value that holds a secret all the same is flagged sensitive.
	Values, Secrets outputs.Set
	// Others are the recipe's other outputs. Each is flagged sensitive if it is
	// declared so, or if Terraform marks any part of it.
	Others outputs.Set
	// Resources are the IDs that the recipe lists, and those of the Kubernetes, Azure and AWS objects in its state.
	Resources []string
}

func outputOf(result tfsafe.Result) (Output, error) {
	output, err := readResult(result.Outputs)
	if err != nil {
		return Output{}, fmt.Errorf(`the recipe's output "result" is malformed: %w`, err)
	}
	output.Values = flagSecretsIn(output.Values, output.Secrets, result)
	for _, resource := range result.Resources {
		id := idOf(resource)
		if id != "" && !slices.ContainsFunc(output.Resources, func(listed string) bool { return strings.EqualFold(listed, id) }) {
			output.Resources = append(output.Resources, id)
		}
	}
	return output, nil
}

// flagSecretsIn flags the values that hold one of the recipe's secrets, or one that Terraform knows of.
func flagSecretsIn(values, secrets outputs.Set, result tfsafe.Result) outputs.Set {
	var own []string
	for _, secret := range secrets.All() {
		own = append(own, quotedText.FindAllString(string(secret.JSON()), -1)...)
	}
	for name, value := range values.All() {
		holds := func(quoted string) bool {
			return len(quoted) > len(`""`) && !strings.HasSuffix(quoted, ":") && strings.Contains(string(value.JSON()), quoted[1:len(quoted)-1])
		}
		if result.HoldsSecret(value) || slices.ContainsFunc(own, holds) {
			values = values.MarkSensitive(name)
		}
	}
	return values
}

// quotedText matches a string in JSON, with the colon that follows a key.
var quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

func readResult(all outputs.Set) (output Output, err error) {
	if output.Others = all.Without("result"); output.Others.Len() == all.Len() {
		return output, nil
	}
	result, err := all.Sub("result")
	if err != nil {
		return output, err
	}
	if unknown := result.Without("values", "secrets", "resources"); unknown.Len() > 0 {
		return output, fmt.Errorf("%w: it has %q, and may have only values, secrets and resources", tfsafe.ErrOutputMismatch, unknown.Names())
	}
	var members struct {
		Values    map[string]any `json:"values,omitempty"`
		Secrets   map[string]any `json:"secrets,omitempty"`
		Resources []string       `json:"resources,omitempty"`
	}
	decodeErr := result.Decode(&members)
	// Terraform flags "result" as a whole, so the recipe's own split decides.
	values, valuesErr := outputs.Of(members.Values)
	secrets, secretsErr := outputs.Of(members.Secrets)
	output.Values, output.Secrets, output.Resources = values, secrets.MarkSensitive(secrets.Names()...), members.Resources
	return output, cmp.Or(decodeErr, valuesErr, secretsErr)
}

// idOf returns "" for an object that has no ID in a cloud. Not every id will do: some are secrets.
func idOf(resource tfsafe.Resource) string {
	text := func(attribute string) string {
		value, _ := outputs.Get[string](resource.Attributes, attribute)
		return value
	}
	switch provider := path.Base(resource.Provider); {
	case resource.Type == "kubernetes_manifest":
		group, _ := path.Split(text("manifest.apiVersion"))
		return kubernetesID(text("manifest.metadata.namespace"), strings.TrimSuffix(group, "/"), text("manifest.kind"), text("manifest.metadata.name"))
	case provider == "kubernetes":
		kind := kindOf(resource.Type)
		return kubernetesID(text("metadata[0].namespace"), groups[kind], kind, text("metadata[0].name"))
	case strings.HasPrefix(text("id"), "/subscriptions/"):
		return text("id")
	case provider == "aws":
		return text("arn")
	default:
		return ""
	}
}

// groups has the API groups of the provider's usual kinds outside the core group.
var groups = map[string]string{
	"Deployment": "apps", "StatefulSet": "apps", "DaemonSet": "apps", "Daemonset": "apps", "Job": "batch", "CronJob": "batch",
	"Ingress": "networking.k8s.io", "NetworkPolicy": "networking.k8s.io", "HorizontalPodAutoscaler": "autoscaling", "PodDisruptionBudget": "policy",
	"Role": rbac, "RoleBinding": rbac, "ClusterRole": rbac, "ClusterRoleBinding": rbac, "StorageClass": "storage.k8s.io",
}

const rbac = "rbac.authorization.k8s.io"

var apiVersion = regexp.MustCompile(`^v\d`)

// kindOf turns kubernetes_config_map_v1 into ConfigMap.
func kindOf(resourceType string) (kind string) {
	for _, word := range slices.DeleteFunc(strings.Split(resourceType, "_")[1:], apiVersion.MatchString) {
		kind += strings.ToUpper(word[:1]) + word[1:]
	}
	return kind
}

func kubernetesID(namespace, group, kind, name string) string {
	if name == "" {
		return ""
	} else if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join("/planes/kubernetes/local", namespace, "providers", cmp.Or(group, "core"), kind, name)
}
