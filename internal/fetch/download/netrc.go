package download

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"github.com/bgentry/go-netrc/netrc"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// WithNetrc returns u with the login that the user's netrc file has for it, unless
// u has one of its own. As for Terraform, a machine's name includes any port.
func WithNetrc(u *url.URL, getenv func(string) string) (*url.URL, error) {
	path := netrcPath(getenv)
	if info, err := os.Stat(path); u.User.Username() != "" || err != nil || info.IsDir() {
		return u, nil
	}
	machine, err := netrc.FindMachine(path, u.Host)
	if syntax, ok := errors.AsType[*netrc.Error](err); ok { // its message can quote a password
		return nil, fault.Invalid.Errorf("%s has a syntax error near line %d: fix it, or name another file in NETRC", path, syntax.LineNum)
	} else if err != nil {
		return nil, fault.DownloadFailed.Errorf("reading logins: %w", err)
	}
	if machine == nil {
		return u, nil
	}
	withLogin := *u
	withLogin.User = url.UserPassword(machine.Login, machine.Password)
	return &withLogin, nil
}

func netrcPath(getenv func(string) string) string {
	home, name := getenv("HOME"), ".netrc"
	if runtime.GOOS == "windows" {
		home, name = cmp.Or(home, getenv("USERPROFILE")), "_netrc"
	}
	if path := getenv("NETRC"); path != "" || home == "" {
		return path
	}
	return filepath.Join(home, name)
}
