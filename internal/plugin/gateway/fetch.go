package gateway

import (
	"context"
	"io"
	"os/exec"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

const fetchTimeout = 5 * time.Minute

// Source is a provider as a run would start it.
type Source struct {
	// Path is the executable, and Hash that of its verified package.
	Path, Hash string
	Dir        string
	Env        map[string]string
}

// fetch starts the provider just to ask for its schema.
func (s Source) fetch(ctx context.Context) (Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	cmd := exec.Command(s.Path)
	cmd.Dir = s.Dir
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, pluginEnv...)
	tieToParent(cmd)
	p, err := startProvider(ctx, supervise.Start, cmd, io.Discard, "")
	if err != nil {
		return Schema{}, err
	}
	defer p.close()
	return p.schema(ctx)
}
