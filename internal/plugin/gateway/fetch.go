package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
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

// key tells apart what may have different schemas. The environment counts, since
// an argument with a default there stops being required, and switches add features.
// Other values stay out: they may be secrets, and change with every token.
func (s Source) key() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", s.Hash)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if value := s.Env[name]; value != "" && !strings.HasPrefix(name, "TF_VAR_") {
			on, err := strconv.ParseBool(strings.ToLower(value))
			fmt.Fprintf(hash, "%q %t %t\n", name, on, err == nil)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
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
	cmd.Env = append(cmd.Env, cookie, versionsEnv+"=5,6", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000")
	p, err := startProvider(ctx, supervise.Start, cmd, io.Discard)
	if err != nil {
		return Schema{}, err
	}
	defer p.close()
	return p.schema(ctx)
}
