package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

const toolVersions = ".tool-versions"

// findVersionFile returns the nearest file at or above dir that names a version
// of the product, and what it says.
func (i *Installer) findVersionFile(dir string) (file, wish string, err error) {
	if dir, err = absolute(dir); dir == "" {
		return "", "", err
	}
	for {
		for _, name := range []string{i.product.versionFile, toolVersions} {
			file = filepath.Join(dir, name)
			if wish, err = i.readVersionFile(file); wish != "" || err != nil {
				return file, wish, err
			}
		}
		if filepath.Dir(dir) == dir {
			return "", "", nil
		}
		dir = filepath.Dir(dir)
	}
}

func (i *Installer) readVersionFile(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	text, err := text.ReadFile(path, 64<<10)
	if err != nil {
		return "", err
	}
	shared := filepath.Base(path) == toolVersions
	var wishes []string
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case !shared:
			// cmd.exe's echo keeps the quotes.
			wishes = append(wishes, strings.Trim(strings.TrimSpace(line), `"'`))
		case fields[0] == string(i.cfg.Product) && len(fields) > 1:
			return fields[1], nil // any others are asdf's fallbacks
		case fields[0] == string(i.cfg.Product):
			return "", fault.Invalid.Errorf("%s lists %s without a version", path, i.cfg.Product)
		}
	}
	if shared {
		return "", nil
	}
	if len(wishes) != 1 || wishes[0] == "" {
		return "", fault.Invalid.Errorf("%s must hold exactly one version, such as %s", path, i.product.pin)
	}
	return wishes[0], nil
}
