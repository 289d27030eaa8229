package worktree

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/tfsafe/tfsafe/internal/module/watch"
)

// Watched returns the files that a plan's functions can read, or else says why the module does not
// qualify for a quick check. What tfsafe generates holds no expression of the user's, and reads
// nothing but the inputs.
func (m *Module) Watched() (watch.Files, error) {
	backend := m.generated.Backend
	if own := m.Top().Backend; backend == "" && own != nil {
		backend = own.Type
	}
	if backend == "cloud" || backend == "remote" {
		return nil, fmt.Errorf("the %s backend has variables of its own, and can plan on another machine", backend)
	}
	env := m.run.Inputs.Env
	request := watch.Request{Request: m.scanRequest(), Home: env["HOME"], PWD: env["PWD"], Position: m.position}
	request.OS = runtime.GOOS
	files, err := watch.Of(request)
	if err == nil && m.Encrypts() {
		return nil, errors.New("TF_ENCRYPTION can ask for keys that only OpenTofu sees")
	}
	return files, err
}
