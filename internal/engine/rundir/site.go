package rundir

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/sys/fileid"
)

// identityFile is empty and never changes. What the file system knows of it tells the directory from its copies.
const identityFile = "identity"

// Site says where a call in this directory runs, on the machine of that name.
func (d *Dir) Site(machine string) ledger.Site {
	site := d.site
	site.Machine = machine
	return site
}

// siteOf creates the file at path unless it exists.
func siteOf(path string) (ledger.Site, error) {
	id, err := fileid.Of(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return ledger.Site{}, err
		}
		id, err = fileid.Of(path)
	}
	return ledger.Site{Boot: bootID(), Device: id.Device, File: id.File}, err
}

// bootID differs after each start of the system. It is empty except on Linux.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
