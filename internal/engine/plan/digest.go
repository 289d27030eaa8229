package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/report"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/planfile"
)

// A digest has two parts, in hexadecimal. The short first one names what a plan was
// made from, so that a mismatch can be explained. The second names that and the changes.
const (
	basisDigits = 8
	wholeDigits = report.DigestDigits - basisDigits
)

// SameBasis reports whether two digests are of plans that were made from the same module, inputs and state.
func SameBasis(a, b string) bool {
	return len(a) == report.DigestDigits && strings.HasPrefix(b, a[:basisDigits])
}

// digest names all that an apply of the plan would do, and no secret's value. It leaves out
// drift, unless storing that is all that the plan does. inNewValues hides the secrets in a new value.
func (p *Planner) digest(s *Saved, values *planfile.Values, inNewValues redact.Redactor) (string, error) {
	hash := sha256.New()
	if err := p.describeBasis(hash, s); err != nil {
		return "", err
	}
	basis := hex.EncodeToString(hash.Sum(nil))[:basisDigits]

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
	return basis + hex.EncodeToString(hash.Sum(nil))[:wholeDigits], nil
}

func (p *Planner) describeBasis(w io.Writer, s *Saved) error {
	fmt.Fprintf(w, "%t %t %q %q\n", s.Destroy, p.run.Features.OpenTofu, p.run.Binary.Version, s.versions)
	fmt.Fprintf(w, "%q\n", s.From.Backend)
	// A state that has never held anything may not exist yet, or have a lineage made up for it.
	if !s.From.Empty() || s.From.Serial > 1 {
		fmt.Fprintf(w, "%q %d\n", s.From.Lineage, s.From.Serial)
	}
	fmt.Fprintln(w, s.secrets.Redactor(inputs.Declared).Text(p.run.Inputs.ForApproval()))
	return p.store.Module.Describe(w)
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
