// Package whereabouts digests what decides where a provider looks for its objects: a region, an
// account, a cluster. The digest goes into the state, so it sees no login and nothing of one machine.
package whereabouts

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/state/kubestate"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Surroundings are what all the providers of a call share.
type Surroundings struct {
	// Env is the whole environment, and Given the part of it that the deployment sets.
	Env, Given      map[string]string
	CredentialFiles map[string][]byte
	SecretFiles     map[string][]byte
	// Dir is where Terraform runs.
	Dir string
	// Clean takes the secrets and this machine's paths out of a text.
	Clean func(string) string
}

const kubernetesPrefix = "KUBE_"

// prefixes start the names of a provider's variables, where those are not named after it.
var prefixes = map[string][]string{
	"awscc": {"AWS_"}, "azurerm": {"ARM_"}, "azuread": {"ARM_"}, "azapi": {"ARM_"},
	"google": googlePrefixes, "google-beta": googlePrefixes,
	"kubernetes": {kubernetesPrefix}, "helm": {kubernetesPrefix}, "kubectl": {kubernetesPrefix},
	"postgresql": {"PG"}, "openstack": {"OS_"}, "datadog": {"DD_", "DATADOG_"},
}

var (
	googlePrefixes = []string{"GOOGLE_CLOUD_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_CORE_", "CLOUDSDK_COMPUTE_"}

	// locates matches the names that count among what is inherited or in a file. The rest of that differs between machines.
	locates = regexp.MustCompile(`^((region|zone|location|project|subscription|tenant|account|org|organization|owner|environment|cloud|datacenter|` +
		`database|namespace|site|profile|dir|host|hostname|port|server|addr|address|url|base_url|auth_url|endpoint|role_arn)(_id|_name)?|endpoint_url.*)$`)
	// plainPlace matches those whose value counts even if the caller hides it, as a controller does with all
	// that is in a Secret. The IDs of the state's objects have it anyway.
	plainPlace = regexp.MustCompile(`^(region|zone|location|project|subscription|tenant|account)(_id|_name)?$`)
	// incidental matches the settings that say who logs in, or how the provider behaves.
	incidental = regexp.MustCompile(`(^|_)(user|username|email|login|client|certs?|certificate|key|jwt|oidc|session|external_id|exec|files?|` +
		`tags|labels|retry|retries|timeout|log|debug|features|version|alias)(_|$)|_paths?$|application_credentials$`)
	// role matches an ARN. Another role of the same account finds the same objects.
	role       = regexp.MustCompile(`^(arn:[^:]*:iam::\d+):.*`)
	assignment = regexp.MustCompile(`([\w.-]+)"?[ \t]*[:=][ \t]*["']?([^\s"',{}]+)`)
)

// Digest returns that of one configuration of the provider with that address. Its settings are texts, numbers, lists and maps.
func (s Surroundings) Digest(source string, settings map[string]any) string {
	kind := path.Base(source)
	own := prefixes[kind]
	if own == nil {
		own = []string{strings.ToUpper(strings.ReplaceAll(kind, "-", "_")) + "_"}
	}
	all := map[string]any{}
	for _, prefix := range slices.Backward(own) {
		maps.Copy(all, s.fromEnvironment(prefix))
	}
	for name, value := range settings {
		if value != nil {
			all[name] = value
		}
	}
	if places := s.placesInSecretFiles(all); places != nil {
		all["places"] = []any{all["places"], places}
	}
	if own[0] == kubernetesPrefix {
		all = s.cluster(all)
	}
	encoded, _ := json.Marshal(s.whereabouts(all)) // It holds only texts, lists and maps.
	return text.Digest(string(encoded))
}

// fromEnvironment names each variable as the setting that would outrank it, so that AWS_REGION is region.
func (s Surroundings) fromEnvironment(prefix string) map[string]any {
	settings := map[string]any{}
	defaults := map[string]any{}
	for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
		rest, isOwn := strings.CutPrefix(variable, prefix)
		name, isDefault := strings.CutPrefix(strings.ToLower(rest), "default_")
		content, isFile := s.CredentialFiles[variable]
		_, isGiven := s.Given[variable]
		switch {
		case !isOwn || s.Env[variable] == "":
		case isFile:
			defaults["places"] = []any{defaults["places"], placesIn(content)}
		case !isGiven && !locates.MatchString(name):
		case isDefault:
			defaults[name] = s.Env[variable]
		default:
			settings[name] = s.Env[variable]
		}
	}
	maps.Copy(defaults, settings)
	return defaults
}

// placesInSecretFiles looks into those that a provider's settings name.
func (s Surroundings) placesInSecretFiles(settings map[string]any) (places []any) {
	texts := redact.Leaves(settings)
	for _, name := range slices.Sorted(maps.Keys(s.SecretFiles)) {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.HasSuffix("/"+text, "/"+name) }) {
			places = append(places, placesIn(s.SecretFiles[name])...)
		}
	}
	return places
}

func placesIn(credentials []byte) (places []any) {
	for _, match := range assignment.FindAllStringSubmatch(string(credentials), -1) {
		if locates.MatchString(strings.ToLower(match[1])) {
			places = append(places, match[2])
		}
	}
	return places
}

// cluster puts the server that a kubeconfig leads to in the place of its path and context, which differ between machines.
func (s Surroundings) cluster(settings map[string]any) map[string]any {
	// The helm provider has these settings one level down.
	nested := settings["kubernetes"]
	if list, isList := nested.([]any); isList && len(list) == 1 {
		nested = list[0]
	}
	if inner, isMap := nested.(map[string]any); isMap {
		maps.Copy(settings, inner)
	}
	if host := settings["host"]; host != nil && host != "" {
		return map[string]any{"host": host}
	}
	at, err := location.Resolve(location.Request{Type: "kubernetes", Block: settings, Settings: map[string]any{}, Env: s.Env})
	if err != nil {
		return nil
	}
	return map[string]any{"host": kubestate.Config{Location: at, Env: s.Env, Dir: s.Dir}.KubeconfigServer()}
}

// whereabouts returns a value without what is incidental or empty. It is nil if nothing is left.
func (s Surroundings) whereabouts(value any) any {
	switch v := value.(type) {
	case nil:
		return nil
	case map[string]any:
		kept := map[string]any{}
		for name, item := range v {
			part := s.whereabouts(item)
			if place, isText := item.(string); isText && place != "" && plainPlace.MatchString(strings.ToLower(name)) {
				part = place
			}
			if part != nil && !redact.IsLoginName(name) && !incidental.MatchString(strings.ToLower(name)) {
				kept[name] = part
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		var kept []any
		for _, item := range v {
			if part := s.whereabouts(item); part != nil {
				kept = append(kept, part)
			}
		}
		switch len(kept) {
		case 0:
			return nil
		case 1: // A nested block can be written as a map, or as a list of one.
			return kept[0]
		default:
			return kept
		}
	default:
		cleaned := role.ReplaceAllString(s.Clean(redact.URL(fmt.Sprint(v))), "$1")
		if cleaned == "" {
			return nil
		}
		return cleaned
	}
}
