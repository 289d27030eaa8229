package tfsafe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
)

// installChildren has Terraform download the modules that the deployed one calls,
// unless those on disk are the ones it would get.
func (r *run) installChildren(ctx context.Context) error {
	if err := r.writeVariables(); err != nil {
		return err
	}
	pinsFile := filepath.Join(r.copy.Root(), ".terraform", "modules", "tfsafe.json")
	installed := map[string]string{}
	if data, err := os.ReadFile(pinsFile); err == nil {
		_ = json.Unmarshal(data, &installed) // without it, all is downloaded again
	}
	err := r.loadChildren()
	if err != nil && !errors.Is(err, tfconfig.ErrNotInstalled) {
		return err
	}
	if r.restored && err == nil {
		return nil
	}
	revisions := map[string]string{}
	var stale []string
	for key, pin := range r.pins(ctx, revisions, installed) {
		if pin != installed[key] || r.deployment.Upgrade {
			stale = append(stale, key)
		}
	}
	if err == nil && len(stale) == 0 {
		return nil
	}
	r.copy.Touch()
	if err := r.downloadChildren(ctx, stale); err != nil {
		return err
	}
	data, _ := json.Marshal(r.pins(ctx, revisions, nil)) // strings only
	return atomicfile.Write(pinsFile, data, 0o600)
}

func (r *run) loadChildren() error {
	modules, err := tfconfig.LoadChildren(r.modules[0], r.deployment.ModuleName, r.copy.Root())
	if modules != nil {
		r.modules = modules
	}
	return err
}

func (r *run) downloadChildren(ctx context.Context, stale []string) error {
	if err := errors.Join(tfconfig.Forget(r.copy.Root(), stale), r.generate("", nil), r.newWorkdir(nil)); err != nil {
		return err
	}
	options := exec.InitOptions{Variables: r.atLeast("1.15"), Env: r.fetcher().GitEnv()}
	if err := r.workdir.Get(ctx, options); err != nil {
		return err
	}
	return r.loadChildren()
}

// pins maps each call of a downloaded module to a digest of what it asks for,
// which includes the commit that a git ref stands for now.
func (r *run) pins(ctx context.Context, revisions, installed map[string]string) map[string]string {
	pins := map[string]string{}
	for _, module := range r.modules {
		for name, call := range module.Calls {
			if call.Local() {
				continue
			}
			key := strings.TrimPrefix(module.Key+"."+name, ".")
			asked := digest.Of(call.Source, call.Version)
			if call.Source == "" { // made from variables
				asked = digest.Of(fmt.Sprint(r.vars), module.Dir)
			}
			if _, known := revisions[call.Source]; !known {
				revision, err := r.fetcher().Revision(ctx, call.Source)
				if before, ok := strings.CutPrefix(installed[key], asked+"@"); err != nil && ok {
					r.notify(ctx, "keeping module %s as it is, since its git ref could not be checked: %v", key, err)
					revision = before
				}
				revisions[call.Source] = revision
			}
			pins[key] = asked + "@" + revisions[call.Source]
		}
	}
	return pins
}

// newWorkdir sets up commands with the secrets known so far.
func (r *run) newWorkdir(backendEnv map[string]string) (err error) {
	env := maps.Clone(r.env)
	maps.Copy(env, backendEnv)
	env["TF_CLI_CONFIG_FILE"] = r.path(cliConfigFile)
	r.workdir, err = exec.New(exec.Config{
		Binary: r.binary.Path, OpenTofu: r.tofu(), Dir: r.copy.Root(), PrivateDir: r.dir, Env: env,
		VarFile: r.path(varFile), Secrets: r.secrets, Sensitive: r.sensitive, Grace: r.config.Grace, LockTimeout: r.config.LockTimeout,
	})
	return errors.Join(err, r.writeCLIConfig(nil))
}
