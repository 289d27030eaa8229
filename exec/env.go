package exec

import (
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/features"
)

// base is what every run inherits.
var base = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_*",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "no_proxy", "all_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE",
	"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT",
	"OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS", "COMPUTERNAME", "USERDOMAIN",
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "USERNAME",
	"HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES*", "PSMODULEPATH",
}

// steering variables change what a Terraform command does or where it looks.
var steering = []string{
	"TF_CLI_ARGS*", "TF_WORKSPACE", "TF_DATA_DIR", "TF_REATTACH_PROVIDERS", "TF_LOG*", "TF_TEMP_LOG_PATH",
	"TF_INPUT", "TF_PLUGIN_CACHE_*", "TF_DISABLE_PLUGIN_TLS", "TF_SKIP_PROVIDER_VERIFY",
	"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG",
}

// Environment builds an environment from three layers: a base (path, home,
// temporary directory, locale, proxies, certificates, and what Windows and a pod
// need); this process's variables whose names match a pattern in inherit, such as
// "AWS_*" or "*"; and set.
//
// Variables that steer Terraform (TF_CLI_ARGS*, TF_WORKSPACE, TF_DATA_DIR,
// TF_REATTACH_PROVIDERS, TF_LOG* and the like) are never inherited, and are an
// error in set.
func Environment(inherit []string, set map[string]string) (map[string]string, error) {
	for _, pattern := range inherit {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fault.Invalid.Errorf("%q is no pattern for variable names: use a name, or one like AWS_*", pattern)
		}
	}
	env := baseEnvironment(inherit)
	for name, value := range set {
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			name, _, _ = strings.Cut(name, "=")
			return nil, fault.Invalid.Errorf("environment variable %q: a name cannot be empty or hold = or NUL", name)
		case strings.ContainsRune(value, 0):
			return nil, fault.Invalid.Errorf("environment variable %s: a value cannot hold NUL; encode it", name)
		case matches(steering, name):
			return nil, fault.Invalid.Errorf("environment variable %s would steer Terraform past tfsafe's checks: "+
				"remove it, and use the matching setting", name)
		}
		maps.DeleteFunc(env, func(other, _ string) bool { return fold(other) == fold(name) })
		env[name] = value
	}
	return env, nil
}

func baseEnvironment(inherit []string) map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if name != "" && (matches(base, name) || matches(inherit, name)) && !matches(steering, name) {
			env[name] = value
		}
	}
	return env
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(fold(pattern), fold(name))
		return ok
	})
}

// fold gives names that the system takes as equal the same spelling.
func fold(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func environ(layers ...map[string]string) []string {
	var entries []string
	for _, layer := range layers {
		for name, value := range layer {
			entries = append(entries, name+"="+value)
		}
	}
	return append(entries, features.Unattended...)
}
