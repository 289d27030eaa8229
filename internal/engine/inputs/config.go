package inputs

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// Config has the settings of the root package's, which documents them. A new field also needs
// a line in [Inputs.classes].
type Config struct {
	Dir                        string
	Install                    install.Config
	InheritEnv                 []string
	MaxConcurrent              int
	Grace, LockTimeout         time.Duration
	LocalState, CheckSelection bool
	Machine                    string
	MachineGone                func(ctx context.Context, machine string) (bool, error)
	Launcher                   string
	Gateway, Scripts           Mode
	Interpreters               map[string][]string

	// drain is worked out before Grace gets its default.
	drain time.Duration
}

// Drain is how long the changes in flight may run on after a cancel. It is zero unless the caller
// has set Grace, since nothing else says how long the process will be left alive.
func (c Config) Drain() time.Duration { return c.drain }

// Mode says when one of tfsafe's plugins is used.
type Mode string

// The modes, which the root package documents.
const (
	Auto   Mode = ""
	Always Mode = "always"
	Never  Mode = "never"
)

func (m Mode) validate(field string) error {
	if m != Auto && m != Always && m != Never {
		return fault.Invalid.Errorf("Config.%s is %q: leave it empty, or use Always or Never", field, string(m))
	}
	return nil
}

// WithDefaults checks the settings, and returns them with nothing left to a default.
func (c Config) WithDefaults() (Config, error) {
	if c.Dir == "" {
		return c, fault.Invalid.Errorf("Config.Dir is empty: name a directory for tfsafe's files")
	}
	if c.MaxConcurrent < 0 || c.Grace < 0 || c.LockTimeout < 0 {
		return c, fault.Invalid.Errorf("Config.MaxConcurrent, Grace and LockTimeout cannot be negative")
	}
	if err := cmp.Or(c.Gateway.validate("Gateway"), c.Scripts.validate("Scripts")); err != nil {
		return c, err
	}
	if _, err := exec.Environment(c.InheritEnv, nil); err != nil {
		return c, err
	}
	c.InheritEnv = slices.Clone(c.InheritEnv)
	c.MaxConcurrent = cmp.Or(c.MaxConcurrent, 2*runtime.GOMAXPROCS(0))
	c.drain = supervise.DrainWithin(c.Grace)
	c.Grace = cmp.Or(c.Grace, supervise.DefaultGrace)
	if c.Machine == "" {
		c.Machine, _ = os.Hostname() // MachineGone can tell that it is empty
	}
	if c.MachineGone == nil {
		c.MachineGone = func(context.Context, string) (bool, error) { return false, nil }
	}
	var err error
	c.Dir, err = filepath.Abs(c.Dir)
	return c, err
}
