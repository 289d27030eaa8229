package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/source"
	"github.com/tfsafe/tfsafe/internal/sys/tempdir"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
	"github.com/tfsafe/tfsafe/internal/text"
)

const maxKeySize = 1 << 20

// engineFlags choose the binary, the providers and the directory.
type engineFlags struct {
	dir, keyFile, moduleVersion string
	install                     install.Config
	lockTimeout, grace          time.Duration
	scripts                     scriptFlags
}

// productFlag reports a misspelt product as a usage error.
type productFlag struct{ *install.Product }

func (p productFlag) String() string { return string(*p.Product) }
func (p productFlag) Type() string   { return "name" }
func (p productFlag) Set(name string) error {
	if *p.Product = install.Product(name); *p.Product != install.Terraform && *p.Product != install.OpenTofu {
		return errors.New("it must be terraform or opentofu")
	}
	return nil
}

func (f *engineFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	f.install.Product = install.Terraform
	flags.StringVar(&f.install.Version, "version", "", "exact `version` of the binary (default: the module's version file, else one that fits)")
	flags.Var(productFlag{&f.install.Product}, "product", "terraform or opentofu")
	flags.StringVar(&f.install.From, "from", "", "adopt this local binary `file` instead of downloading one")
	flags.StringVar(&f.install.Mirror, "mirror", "", "download the binary from this copy of its release site (`URL`)")
	flags.StringVar(&f.keyFile, "key", "", "`file` with the OpenPGP key that signs the mirror's releases")
	flags.BoolVar(&f.install.Offline, "offline", false, "never download a binary or provider")
	flags.StringArrayVar(&f.install.ProviderMirrors, "provider-mirror", nil, "take providers from this `directory` or https URL, and ask no registry (repeatable)")
	flags.StringVar(&f.moduleVersion, "module-version", "", "`version` of a SOURCE that is a registry address")
	registerDir(cmd, &f.dir)
}

func registerDir(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", "", "`directory` for binaries, providers and local state (default: tfsafe in your data directory)")
}

// dataDir avoids the user's cache directory, which may be emptied: local state is kept here.
func dataDir(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	base := os.Getenv("XDG_DATA_HOME")
	if runtime.GOOS == "windows" {
		base = cmp.Or(base, os.Getenv("LOCALAPPDATA"))
	}
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fault.Invalid.Errorf("%w: pass --dir", err)
		}
		if base = filepath.Join(home, ".local", "share"); runtime.GOOS == "darwin" {
			base = filepath.Join(home, "Library", "Application Support")
		}
	}
	return filepath.Join(base, "tfsafe"), nil
}

// newEngine picks a binary for the module at address, which may be empty.
func (a *app) newEngine(ctx context.Context, f engineFlags, address string) (*tfsafe.Engine, error) {
	dir, err := dataDir(f.dir)
	if err != nil {
		return nil, err
	}
	config := f.install
	if err := a.useUserConfig(&config, dir, address); err != nil {
		return nil, err
	}
	if f.keyFile != "" {
		key, err := text.ReadFile(f.keyFile, maxKeySize)
		if err != nil {
			return nil, fault.Invalid.Errorf("--key: %w", err)
		}
		config.SigningKey = string(key)
	}
	if config.Version == "" {
		resolved, err := resolveVersion(ctx, dir, config, address, f.moduleVersion)
		if err != nil {
			return nil, err
		}
		config.Version, config.From = resolved.Version, resolved.From
		printLine(a.stderr, "Using %s %s, %s.", config.Product, config.Version, resolved.Why)
	}
	a.explainDrain(ctx, f.grace)
	return tfsafe.New(tfsafe.Config{
		Dir: dir, Install: config, InheritEnv: []string{"*"}, LocalState: true, CheckSelection: true,
		LockTimeout: f.lockTimeout, Grace: f.grace, OnEvent: a.progress, Scripts: f.scripts.scriptMode(),
	})
}

func resolveVersion(ctx context.Context, dir string, config install.Config, address, version string) (resolved install.Resolution, err error) {
	err = withModule(ctx, dir, config, address, version, func(module source.Module) (err error) {
		resolved, err = install.ResolveVersion(ctx, dir, module.Dir, config)
		return err
	})
	return resolved, err
}

// withModule fetches a module before there is an engine to do so. use gets the zero value for
// one that cannot be fetched, since the engine itself reports a failure that matters.
func withModule(ctx context.Context, dir string, config install.Config, address, version string, use func(source.Module) error) error {
	if address == "" {
		return use(source.Module{})
	}
	scratch, err := os.MkdirTemp(tempdir.Writable(dir), "tfsafe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	registries, cliErr := cliconfig.Load(config.CLIConfig, nil, maps.Clone(config.Credentials))
	env, envErr := exec.Environment([]string{"*"}, nil)
	if err := errors.Join(cliErr, envErr); err != nil {
		return err
	}
	fetcher := source.Fetcher{Dir: scratch, Env: env, Registries: registries, OpenTofu: config.Product == install.OpenTofu}
	module, _ := fetcher.Fetch(ctx, address, version)
	return use(module)
}
