package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/terraform/tfconfig"
	"github.com/tfsafe/tfsafe/internal/text"
)

// installChildren has Terraform download the modules that the deployed one calls,
// unless those on disk are the ones it would get.
func (m *Module) installChildren(ctx context.Context) error {
	pinsFile := filepath.Join(m.run.Root(), ".terraform", "modules", workcopy.PinsFile)
	installed := map[string]string{}
	if data, err := os.ReadFile(pinsFile); err == nil {
		_ = json.Unmarshal(data, &installed) // without it, all is downloaded again
	}
	err := m.loadChildren(ctx)
	if err != nil && !errors.Is(err, tfconfig.ErrNotInstalled) {
		return err
	}
	if m.restored && err == nil {
		return nil
	}
	callers := m.callersOwnDownloads(installed)
	revisions := map[string]string{}
	var stale []string
	for key, pin := range m.pins(ctx, revisions, installed) {
		if pin != installed[key] || m.request.Upgrade {
			stale = append(stale, key)
		}
	}
	for key, content := range m.contents() {
		if noted := installed[key]; noted != "" && noted != content && err == nil {
			key = strings.TrimSuffix(key, contentSuffix)
			m.run.Report.Notify(ctx, "downloading module %s again, since its configuration has changed on disk", key)
			stale = append(stale, key)
		}
	}
	if err == nil && len(stale) == 0 {
		return nil
	}
	if err := m.downloadChildren(ctx, slices.DeleteFunc(stale, func(key string) bool { return callers[key] })); err != nil {
		return err
	}
	pins := m.pins(ctx, revisions, nil)
	maps.Copy(pins, m.contents())
	maps.DeleteFunc(pins, func(key, _ string) bool { return callers[strings.TrimSuffix(key, contentSuffix)] })
	data, _ := json.Marshal(pins) // strings only
	return atomicfile.Write(pinsFile, data, 0o600)
}

// callersOwnDownloads are those that plain Terraform has put into the caller's directory. They get
// no pin, so that only Terraform's own rules, or Upgrade, replace them and the files made in them.
func (m *Module) callersOwnDownloads(pins map[string]string) map[string]bool {
	own := map[string]bool{}
	if !m.run.Dir.InPlace() || m.request.Upgrade {
		return own
	}
	for key := range tfconfig.InstalledSources(m.run.Root()) {
		if key != "" && pins[key] == "" {
			own[key] = true
		}
	}
	return own
}

// contentSuffix tells a module's entry in contents from its pin.
const contentSuffix = "/content"

// contents maps each downloaded module to a digest of the configuration in its package. A file
// that is cut short may still parse, and would then ask for resources to be deleted.
func (m *Module) contents() map[string]string {
	packages, packageOf := map[string][]*tfconfig.Module{}, map[string]string{}
	for _, module := range m.Tree { // each comes before those that it calls
		if key := packageOf[module.Key]; key != "" && strings.HasPrefix(module.Dir, m.run.PlainDataDir()) { // a computed source may be local
			packages[key] = append(packages[key], module)
		}
		for name, call := range module.Calls {
			key := strings.TrimPrefix(module.Key+"."+name, ".")
			if packageOf[key] = key; call.Local() {
				packageOf[key] = packageOf[module.Key]
			}
		}
	}
	contents := map[string]string{}
	for key, modules := range packages {
		contents[key+contentSuffix] = configurationDigest(modules)
	}
	return contents
}

func (m *Module) loadChildren(ctx context.Context) error {
	tree, err := tfconfig.LoadChildren(ctx, m.Top(), m.Name, m.run.Root())
	if tree != nil {
		m.Tree = tree
	}
	m.learnSecretsOfTree()
	return err
}

func (m *Module) downloadChildren(ctx context.Context, stale []string) error {
	workdir, err := m.run.PlainWorkdir()
	if err != nil {
		return err
	}
	m.run.Dir.Copy().Touch()
	if m.request.Upgrade {
		if err := m.run.Dir.BeginUpgrade(); err != nil {
			return err
		}
	}
	if err := tfconfig.Forget(m.run.Root(), stale); err != nil {
		return err
	}
	if m.Name != "" { // whose root is generated
		if err := m.Generate(Backend{}); err != nil {
			return err
		}
	}
	restoreTests := m.run.Dir.HideTests()
	err = workdir.Get(ctx, exec.InitOptions{Env: m.fetcher().GitEnv()})
	restoreTests()
	if err != nil {
		return err
	}
	return m.loadChildren(ctx)
}

// pins maps each call of a downloaded module to a digest of what it asks for,
// which includes the commit that a git ref stands for now.
func (m *Module) pins(ctx context.Context, revisions, installed map[string]string) map[string]string {
	pins := map[string]string{}
	m.revisions = map[string]string{}
	for _, module := range m.Tree {
		for name, call := range module.Calls {
			if call.Local() {
				continue
			}
			key := strings.TrimPrefix(module.Key+"."+name, ".")
			source, asked := call.Source, text.Digest(call.Source, call.Version)
			if call.Computed { // from the variables, and from this module or any that leads to it
				callers := slices.DeleteFunc(slices.Clone(m.Tree), func(other *tfconfig.Module) bool {
					return other != m.Top() && !strings.HasPrefix(module.Key+".", other.Key+".")
				})
				given, _ := json.Marshal(m.given) // it came from JSON
				source, asked = tfconfig.InstalledSources(m.run.Root())[key], text.Digest(string(given), configurationDigest(callers))
			}
			if _, known := revisions[source]; !known {
				revision, err := m.fetcher().Revision(ctx, source)
				if before, ok := strings.CutPrefix(installed[key], asked+"@"); err != nil && ok {
					m.run.Report.Notify(ctx, "keeping module %s as it is, since its git ref could not be checked: %v", key, err)
					revision = before
				}
				revisions[source] = revision
			}
			pins[key], m.revisions[key] = asked+"@"+revisions[source], revisions[source]
		}
	}
	// Terraform also downloads anew all below a local call that has changed. Get must be
	// the one to do so, since init would put them into its own data directory.
	if len(pins) > 0 {
		pins[""] = text.Digest(tfconfig.Shape(m.Tree))
	}
	return pins
}
