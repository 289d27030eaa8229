package workcopy

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
)

const testsDir = "tests"

var isTest = regexp.MustCompile(`\.(tf|tofu)test\.(hcl|json)$`).MatchString

// HideTests takes the root module's test files away until restore is called. Init and get
// would fail on a broken one, and download the modules that they name. A file that a crash
// keeps from coming back is copied again.
func (c *Copy) HideTests() (restore func()) {
	tree, err := os.OpenRoot(c.dir)
	if err != nil {
		return func() {}
	}
	var hidden []string
	spot := func(i int) string { return workDir + "/hidden-test-" + strconv.Itoa(i) }
	for _, dir := range []string{c.Place().root(), path.Join(c.Place().root(), testsDir)} {
		entries, _ := fs.ReadDir(tree.FS(), dir) // there may be none
		for _, entry := range entries {
			if name := dir + "/" + entry.Name(); isTest(name) && tree.Rename(name, spot(len(hidden))) == nil {
				hidden = append(hidden, name)
			}
		}
	}
	return func() {
		defer tree.Close()
		for i, name := range hidden {
			_ = tree.Rename(spot(i), name)
		}
	}
}
