package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// digest names all that an apply of the plan would do, and no secret's value. It leaves out
// drift, unless storing that is all that the plan does. inNewValues hides the secrets in a new value.
func (p *Planner) digest(s *Saved, values *planfile.Values, inNewValues redact.Redactor) (string, error) {
	parts, err := p.madeFrom(s)
	if err != nil {
		return "", err
	}

	hash := sha256.New()
	portable := p.withoutLocalPaths()
	lists := [][]exec.Change{s.Raw.Changes, s.Raw.Outputs}
	if p.run.Inputs.Given.RefreshOnly {
		lists = append(lists, s.Raw.Drift)
	}
	for _, changes := range lists {
		fmt.Fprintln(hash, len(changes))
		for _, c := range changes {
			fmt.Fprintf(hash, "%q %q %q %t %d\n", s.secrets.Address(c.Address), c.Action, s.secrets.Address(c.MovedFrom), c.Imported, len(c.Attributes))
			for _, attribute := range c.Attributes {
				hidden := planfile.Hide(attribute, s.secrets.Redactor(inputs.Marked))
				fmt.Fprintf(hash, "%q %q %q\n", hidden.Path, portable.Replace(hidden.Before), portable.Replace(inNewValues.Text(attribute.After)))
			}
		}
	}
	var rest []string
	for _, line := range values.Rest() {
		rest = append(rest, portable.Replace(inNewValues.Text(line)))
	}
	slices.Sort(rest)
	for _, line := range rest {
		fmt.Fprintf(hash, "%q\n", line)
	}
	parts.Changes = hex.EncodeToString(hash.Sum(nil))
	return parts.Digest(), nil
}

// madeFrom returns all the parts but the changes.
func (p *Planner) madeFrom(s *Saved) (Parts, error) {
	var files, given strings.Builder
	fmt.Fprintln(&given, s.Destroy, s.secrets.Redactor(inputs.Declared).Text(p.run.Inputs.ForApproval()))
	if err := p.store.Module.Describe(&files, &given); err != nil {
		return Parts{}, err
	}
	parts := Parts{
		Backend:   s.From.Backend,
		Binary:    fmt.Sprintf("%t %q", p.run.Features.OpenTofu, p.run.Binary.Version),
		Providers: fmt.Sprintf("%q", s.providers),
		Module:    files.String(),
		Inputs:    given.String(),
	}
	// A state that has never held anything may not exist yet, or have a lineage made up for it.
	if !s.From.Empty() || s.From.Serial > 1 {
		parts.State = fmt.Sprintf("%q %d", s.From.Lineage, s.From.Serial)
	}
	return parts, nil
}

// withoutLocalPaths takes out of a value the path of the working tree, which differs between machines.
func (p *Planner) withoutLocalPaths() *strings.Replacer {
	var pairs []string
	replace := func(dir, name string) { pairs = append(pairs, dir, name, filepath.ToSlash(dir), name) }
	for level, dir := range p.run.Dir.Copy().Levels() {
		replace(dir, fmt.Sprint("DIR", level))
	}
	replace(p.run.Root(), "ROOT")
	replace(p.run.Inputs.Config.Dir, "DIR")
	return strings.NewReplacer(pairs...)
}
