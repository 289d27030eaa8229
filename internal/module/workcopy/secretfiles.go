package workcopy

import (
	"maps"
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// leaveOutSecretFiles drops those that a call in place has among the caller's files. That may be
// another deployment's call, in any directory of the package.
func (l *lister) leaveOutSecretFiles(module string) {
	asked := map[string]bool{}
	laid := map[string]bool{}
	askUpFrom := func(dir string) {
		for ; !asked[dir]; dir = filepath.Dir(dir) {
			asked[dir] = true
			for _, path := range secretfile.LaidInPlace(dir).Paths() {
				laid[path] = true
			}
		}
	}
	askUpFrom(module)
	for _, e := range l.entries {
		// Asking every directory of a large package would be slow, and a secret file is private.
		isPrivate := e.mode.Perm()&0o077 == 0 || onWindows
		if e.path != "" && e.mode.IsRegular() && isPrivate {
			askUpFrom(filepath.Dir(e.path))
		}
	}
	if len(laid) > 0 {
		maps.DeleteFunc(l.entries, func(_ string, e entry) bool { return laid[e.path] && !e.mode.IsDir() })
	}
}
