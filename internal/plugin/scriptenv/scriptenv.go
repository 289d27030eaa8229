// Package scriptenv gives a module's programs the user's own values of the variables that steer
// Terraform. Terraform itself must run with tfsafe's, and passes those on to all that it starts. So the
// user's travel beside them under other names, and each plugin that starts programs swaps them back.
package scriptenv

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/text"
)

const (
	// carried starts the name under which a variable of the user's travels.
	carried    = "TFSAFE_SCRIPT_"
	configFile = "TF_CLI_CONFIG_FILE"
	dataDir    = "TF_DATA_DIR"
)

// The variables with which Terraform's plugins do without TLS. The first is for Terraform alone:
// another one that inherited it would trust providers that nobody has tried.
const (
	NoTLS     = "TF_DISABLE_PLUGIN_TLS"
	SocketDir = "PLUGIN_UNIX_SOCKET_DIR"
)

// withheld are the variables that tfsafe keeps from Terraform, and that another Terraform goes by.
// Those for logs and prompts are not among them, since the call's own settings hold for scripts too.
var withheld = []string{configFile, "TERRAFORM_CONFIG", dataDir, "TF_WORKSPACE", "TF_CLI_ARGS*", "TF_PLUGIN_CACHE_*", "TF_REATTACH_PROVIDERS"}

// startPrograms are the types of provider whose purpose is to run a module's programs. Any other
// keeps tfsafe's CLI configuration, from which it may take a token.
var startPrograms = []string{"external", "local", "shell", "toolbox"}

// Carry adds to Terraform's environment those of this process's withheld variables that match a pattern
// in inherit. Unless the CLI configuration is inherited, cliConfig names it, if that is not empty.
func Carry(env map[string]string, inherit []string, cliConfig string) (err error) {
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, carried) })
	// Tokens travel too, since some commands run without the one that would outrank a backend's own.
	for name, value := range maps.Clone(env) {
		if strings.HasPrefix(name, "TF_TOKEN_") {
			env[carried+name] = value
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if matches(withheld, name) && matches(inherit, name) {
			env[carried+name] = value
		}
	}
	if cliConfig != "" && !matches(inherit, configFile) {
		env[carried+configFile], err = filepath.Abs(cliConfig)
	}
	return err
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(fold(pattern), fold(name)) // the patterns have been checked
		return matched
	})
}

func fold(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Restore returns a plugin's environment as a module's program is to get it.
func Restore(environ []string) []string {
	var kept, restored []string
	for _, entry := range shield(environ) {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, carried) {
			restored = append(restored, strings.TrimPrefix(entry, carried))
		} else if name != configFile && name != dataDir {
			kept = append(kept, entry)
		}
	}
	return append(kept, restored...)
}

// shield returns a copy of a plugin's environment without what tfsafe has set to do without TLS.
func shield(environ []string) []string {
	if !slices.Contains(environ, NoTLS+"=1") {
		return slices.Clone(environ)
	}
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == NoTLS || name == SocketDir
	})
}

// StartsPrograms reports whether the provider with this executable is one that runs a module's programs.
func StartsPrograms(executable string) bool {
	name := strings.TrimPrefix(strings.TrimSuffix(filepath.Base(executable), ".exe"), "terraform-provider-")
	name, _, _ = strings.Cut(name, "_")
	return slices.Contains(startPrograms, name)
}

// ForProvider returns a plugin's environment as the provider with this executable is to get it. None
// gets tfsafe's data directory, which a Terraform that it starts would take for its own.
func ForProvider(executable string, environ []string) []string {
	if StartsPrograms(executable) {
		return Restore(environ)
	}
	return slices.DeleteFunc(shield(environ), func(entry string) bool { return strings.HasPrefix(entry, dataDir+"=") })
}

// shellName matches the names that a shell can hold.
var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// SurvivesShell reports whether any shell passes on all of these variables.
func SurvivesShell(env map[string]string) bool {
	for name := range env {
		if !shellName.MatchString(name) {
			return false
		}
	}
	return true
}

// guardInShell ends a shell whose provider would listen without TLS in another user's directory. One
// may have taken the place of tfsafe's, if that has been cleaned away since the command began.
const guardInShell = `if [ -n "$` + NoTLS + `" ]; then
  [ -e "$` + SocketDir + `" ] || command -p mkdir -m 700 "$` + SocketDir + `"
  if [ ! -O "$` + SocketDir + `" ] || [ -h "$` + SocketDir + `" ]; then
    echo "$` + SocketDir + ` is no longer this user's: call again" >&2
    exit 1
  fi
fi
`

// ShieldInShell returns commands that drop what is for Terraform alone, and undo what the shell itself
// has set. The sockets' directory stays, since the provider that the shell starts is yet to listen there.
func ShieldInShell(env map[string]string) string {
	commands := guardInShell + "unset " + NoTLS + "\n"
	for _, name := range []string{"PWD", "OLDPWD", "SHLVL"} {
		if value, isSet := env[name]; isSet {
			commands += "export " + name + "=" + text.ShellWord(value) + "\n"
		} else {
			commands += "unset " + name + "\n"
		}
	}
	return commands
}

// RestoreInShell returns commands that do what Restore does, in a shell that a Terraform with this
// environment has started. They hold no value.
func RestoreInShell(env map[string]string) string {
	var commands strings.Builder
	commands.WriteString(guardInShell + "unset " + NoTLS + " " + configFile + " " + dataDir + "\n")
	for _, carrier := range slices.Sorted(maps.Keys(env)) {
		name, isCarried := strings.CutPrefix(carrier, carried)
		if isCarried && shellName.MatchString(name) {
			commands.WriteString("export " + name + `="$` + carrier + "\"\nunset " + carrier + "\n")
		}
	}
	return commands.String()
}
