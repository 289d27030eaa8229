package workcopy

import "path/filepath"

// Locate returns the directory in the tree of a local module that one in dir calls.
// Like Terraform it follows the user's links, but not those that Link has made.
func (c *Copy) Locate(dir, source string) string {
	joined := filepath.Join(dir, source)
	module := c.path(c.ModuleDir)
	actual, err := filepath.EvalSymlinks(joined)
	switch {
	case err == nil && c.Place() == UnnamedPlace: // The copy has followed the user's links already.
		return joined
	case err != nil && c.SourceDir != "": // dir may be a copy of what a link led to
		relative, _ := filepath.Rel(module, dir)
		actual, err = filepath.EvalSymlinks(filepath.Join(c.SourceDir, relative) + string(filepath.Separator) + source)
	}
	if err != nil {
		return joined
	}
	private, _ := filepath.EvalSymlinks(c.dir)
	if within(private, actual) {
		relative, _ := filepath.Rel(private, actual)
		return filepath.Join(c.dir, relative)
	}
	if relative, err := filepath.Rel(c.SourceDir, actual); err == nil && inTree(c.name(filepath.Join(module, relative))) {
		return filepath.Join(module, relative)
	}
	return actual
}
