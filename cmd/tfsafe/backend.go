package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe/backend"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/tfvalue"
)

// backendFlags describe a backend.
type backendFlags struct {
	kind     string
	settings []string
	// flag is the name under which the settings are given.
	flag string
}

// register names the flags with a prefix, and says in the help which backend it is.
func (f *backendFlags) register(cmd *cobra.Command, prefix, which string) {
	f.flag = prefix + "backend-config"
	cmd.Flags().StringVar(&f.kind, prefix+"backend", "", "the "+which+"backend's `type` (default: the module's backend block, else local)")
	cmd.Flags().StringArrayVar(&f.settings, f.flag, nil, "a setting of the "+which+"backend as `NAME=VALUE`, or a file of them (repeatable)")
}

// config refuses a setting to which a later file gives another value. Terraform takes the
// file's and [backend.Config] the setting's, and scripts rely on each.
func (f *backendFlags) config() (backend.Config, error) {
	config := backend.Config{Type: f.kind}
	// contradicting maps the name of a setting to the later file that Terraform would obey in its place.
	contradicting := map[string]string{}
	for _, setting := range f.settings {
		name, text, assigns := strings.Cut(setting, "=")
		if _, err := os.Stat(setting); assigns && err != nil {
			config = config.With(name, settingValue(name, text))
			delete(contradicting, name)
			continue
		}
		config.Files = append(config.Files, setting)
		if len(config.Settings) == 0 {
			continue
		}
		inFile, err := tfvalue.ReadFile(setting) // the engine reports a file that cannot be read
		if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(setting) {
			// The argument is not quoted, since it may be a mistyped setting with a secret.
			return config, fault.Invalid.Errorf("--%s names a file that is not in the current directory, after a setting: "+
				"put a file of the module's before the settings, and write a setting as NAME=VALUE", f.flag)
		}
		for name, value := range inFile {
			delete(contradicting, name)
			// They are compared as text, since true on the command line is the same as in a file.
			if given, isGiven := config.Settings[name]; isGiven && fmt.Sprint(given) != fmt.Sprint(value) {
				contradicting[name] = setting
			}
		}
	}
	if len(contradicting) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(contradicting)))
		return config, fault.Invalid.Errorf("--%s sets %q, and then names %s, which gives it another value: "+
			"leave out the setting to use the file's value, as Terraform would, or put it after the file to use its own", f.flag, name, contradicting[name])
	}
	return config, nil
}

func settingValue(name, text string) any {
	if redact.IsSecretName(name) { // a key file's JSON is text
		return text
	}
	return structuredOrText(text)
}
