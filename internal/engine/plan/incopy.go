package plan

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/module/reach"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

// fileWriters are the types of resource whose purpose is a file that the caller then uses.
var fileWriters = []string{"local_file", "local_sensitive_file"}

// refuseHarmOfCopy refuses a plan that would do something else in the private copy than in the
// module's own directory. It reads the plan's values only where that is possible.
func (p *Planner) refuseHarmOfCopy(ctx context.Context, s *Saved) error {
	checkFiles := p.store.Module.LocalDirectory() != "" && slices.ContainsFunc(s.Raw.Changes, writesFile)
	checkPaths := !p.run.Inputs.Given.Relocate && slices.ContainsFunc(s.Raw.Changes, destroys) && p.store.Module.UsesOwnPath()
	if !checkFiles && !checkPaths {
		return nil
	}
	values, err := p.readValues(ctx, s)
	if err != nil {
		return err
	}
	changes := values.Attach(s.Raw).Changes
	for _, change := range changes {
		if checkFiles && writesFile(change) && p.isAboveModule(values.Text(change.Address, "filename")) {
			return fault.Invalid.Errorf("%s would write a file above the module, which would stay in its private copy: "+
				"set InPlace (--in-place), or give the file an absolute path", change.Address)
		}
		if checkPaths && p.isOnlyForPath(change, changes) {
			return fault.Invalid.Errorf("the plan would %s %s only because the module runs in a private copy, at another path than before: "+
				"set InPlace (--in-place) or use the earlier Dir to keep the path, or set Relocate (--relocate) once to go ahead", change.Action, change.Address)
		}
	}
	return nil
}

// refuseLeavingCallersFile refuses to delete, in the copy alone, a file that an earlier run has made among the caller's.
func (p *Planner) refuseLeavingCallersFile(s *Saved) error {
	module := p.store.Module
	if module.LocalDirectory() == "" || s.From.Document == nil {
		return nil
	}
	for _, resource := range s.From.Document.Resources {
		if resource.Mode != "managed" || !slices.Contains(fileWriters, resource.Type) || !s.deletesAnyOf(resource.Type+"."+resource.Name) {
			continue
		}
		for _, instance := range resource.Instances {
			var file struct{ Filename string }
			_ = json.Unmarshal(instance.Attributes, &file) // without a name, there is no such file
			if file.Filename == "" || filepath.IsAbs(file.Filename) || module.OwnDirectory() == "" && !p.isAboveModule(file.Filename) {
				continue
			}
			fromModule, _ := filepath.Rel(module.Top().Dir, filepath.Join(p.run.Root(), file.Filename)) // both are absolute
			callers := filepath.Join(module.LocalDirectory(), fromModule)
			if _, err := os.Lstat(callers); err == nil {
				return fault.Invalid.Errorf("%s.%s would be deleted in a private copy of the module, and %s would stay: "+
					"delete that file first, or run the module with InPlace (--in-place)", resource.Type, resource.Name, callers)
			}
		}
	}
	return nil
}

// deletesAnyOf takes TYPE.NAME. A destroy also drops an object that the copy lacks, with no change for it.
func (s *Saved) deletesAnyOf(resource string) bool {
	return s.Destroy && !s.Targeted || slices.ContainsFunc(s.Raw.Changes, func(change exec.Change) bool {
		at, _ := address.Parse(change.Address, "") // one that cannot be read names nothing
		return change.Action == exec.Delete && at.Resource == resource
	})
}

func writesFile(change exec.Change) bool {
	at, _ := address.Parse(change.Address, "") // one that cannot be read has no type
	resourceType, _, _ := strings.Cut(at.Resource, ".")
	return slices.Contains(fileWriters, resourceType) && (change.Action == exec.Create || change.Action == exec.Replace)
}

func destroys(change exec.Change) bool {
	return change.Action == exec.Replace || change.Action == exec.Delete
}

// isAboveModule is false for a path that is unknown, and for an absolute one outside the copy.
func (p *Planner) isAboveModule(file string) bool {
	if file == "" || filepath.IsAbs(file) && !reach.Within(p.run.Dir.Path(), file) {
		return false
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(p.run.Root(), file)
	}
	// With ModuleName, a relative path starts from a generated root that was never the caller's.
	inGeneratedRoot := reach.Within(p.run.Root(), file) && !reach.Within(p.run.PlainDataDir(), file)
	return !reach.Within(p.store.Module.Top().Dir, file) && !inGeneratedRoot
}

// isOnlyForPath knows a replacement by the values that force it, and a delete by the create that
// has the new path as its key.
func (p *Planner) isOnlyForPath(change exec.Change, all []exec.Change) bool {
	if change.Action == exec.Delete {
		return slices.ContainsFunc(all, func(other exec.Change) bool {
			return other.Action == exec.Create && p.differInPathOnly(change.Address, other.Address)
		})
	}
	forcing := slices.DeleteFunc(slices.Clone(change.Attributes), func(a exec.Attribute) bool { return !a.ForcesReplacement })
	return change.Action == exec.Replace && len(forcing) > 0 &&
		!slices.ContainsFunc(forcing, func(a exec.Attribute) bool { return !p.differInPathOnly(a.Before, a.After) })
}

// differInPathOnly reports whether before is after with other directories in place of the private copy's.
func (p *Planner) differInPathOnly(before, after string) bool {
	private := spelt(p.run.Dir.Path())
	if !strings.Contains(after, private) || strings.Contains(before, private) {
		return false
	}
	pattern := regexp.QuoteMeta(after)
	for _, dir := range p.run.Dir.Copy().Levels() { // the longest comes first
		pattern = strings.ReplaceAll(pattern, regexp.QuoteMeta(spelt(dir)), `(/|\w:/)[^"]*`)
	}
	matched, _ := regexp.MatchString("^"+pattern+"$", before) // one that is too large to compile is no match
	return matched
}

// spelt returns a path as it stands in a plan's values.
func spelt(path string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(filepath.ToSlash(path)) // it is a string
	return strings.Trim(text.String(), "\"\n")
}
