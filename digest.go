package tfsafe

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// A digest has two parts, in hexadecimal. The short first one names what a plan was
// made from, so that a mismatch can be explained. The second names that and the changes.
const basisDigits, wholeDigits = 8, 32

// basis is what a plan is made from.
type basis struct {
	store     *statestore.Store
	state     ledger.Snapshot
	providers map[string]string
}

// digest names all that an apply of the plan would do, and no secret's value. It leaves
// out drift, unless storing that is all that the plan does. inPlace hides the secrets in a new value.
func (c *call) digest(from basis, plan *savedPlan, inPlace redact.Redactor) (string, error) {
	hash := sha256.New()
	if err := c.describeBasis(hash, from, plan.destroy); err != nil {
		return "", err
	}
	digest := hex.EncodeToString(hash.Sum(nil))[:basisDigits]

	// A value can hold the path of the working tree, which differs between machines.
	var pairs []string
	for level, dir := range append(c.dir.Copy().Levels(), c.dir.Cwd()) {
		pairs = append(pairs, dir, fmt.Sprint("DIR", level), filepath.ToSlash(dir), fmt.Sprint("DIR", level))
	}
	portable := strings.NewReplacer(append(pairs, c.config.Dir, "DIR", filepath.ToSlash(c.config.Dir), "DIR")...).Replace
	secrets := c.report.secrets
	lists := [][]Change{plan.raw.Changes, plan.raw.Outputs}
	if c.deployment.RefreshOnly {
		lists = append(lists, plan.raw.Drift)
	}
	for _, changes := range lists {
		fmt.Fprintln(hash, len(changes))
		for _, change := range changes {
			fmt.Fprintf(hash, "%q %q %q %t %d\n", secrets.Address(change.Address), change.Action, secrets.Address(change.MovedFrom), change.Imported, len(change.Attributes))
			for _, a := range change.Attributes {
				shown := planfile.Attribute(a).Hidden(secrets.Redactor(inputs.Marked))
				fmt.Fprintf(hash, "%q %q %q\n", shown.Path, portable(shown.Before), portable(inPlace.Text(a.After)))
			}
		}
	}
	return digest + hex.EncodeToString(hash.Sum(nil))[:wholeDigits], nil
}

func (c *call) describeBasis(w io.Writer, from basis, destroy bool) error {
	run := from.store.Run
	fmt.Fprintf(w, "%q %t %t %t\n", c.deployment.ID, destroy, c.deployment.POSIXShell, c.deployment.InPlace)
	fmt.Fprintf(w, "%t %q %q\n", run.Features.OpenTofu, run.Binary.Version, from.providers)
	// A state that has never held anything may not exist yet, or have a lineage made up for it.
	if fmt.Fprintf(w, "%q\n", from.state.Backend); !from.state.Empty() || from.state.Serial > 1 {
		fmt.Fprintf(w, "%q %d\n", from.state.Lineage, from.state.Serial)
	}
	settings := map[string]any{}
	for key, block := range c.inputs.Providers {
		settings["provider "+key] = withoutLogins(block)
	}
	for _, name := range slices.Sorted(maps.Keys(c.deployment.Env)) {
		if settings["env "+name] = nil; !redact.IsLoginName(name) && !strings.HasPrefix(name, "TF_VAR_") {
			settings["env "+name] = c.deployment.Env[name]
		}
	}
	for name, content := range c.deployment.CredentialFiles {
		settings["file "+name] = inputs.Servers(content)
	}
	for to, id := range c.inputs.Scope.Imports {
		settings["import "+to.Text] = id
	}
	encoded, _ := json.Marshal(settings) // it came from JSON
	fmt.Fprintln(w, c.report.secrets.Redactor(inputs.Declared).Text(string(encoded)))
	return from.store.Module.Describe(w)
}

// withoutLogins returns settings without the texts that their names mark as a login.
func withoutLogins(settings any) any {
	switch v := settings.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, value := range v {
			if _, isFlag := value.(bool); isFlag || !redact.IsLoginName(name) {
				kept[name] = withoutLogins(value)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(v))
		for i, item := range v {
			kept[i] = withoutLogins(item)
		}
		return kept
	default:
		return settings
	}
}
