package tfconfig

import (
	"path/filepath"

	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

// LockFile is the name of a root module's dependency lock file.
const LockFile = ".terraform.lock.hcl"

// LockedProviders returns the addresses in the lock file of the module in dir. The provider
// store reports a file that cannot be read.
func LockedProviders(dir string) (addresses []string) {
	path := filepath.Join(dir, LockFile)
	data, err := bounded.ReadFile(path, 1<<20)
	if err != nil {
		return nil
	}
	body, err := hclfile.ParseValues(data, path)
	if err != nil {
		return nil
	}
	for _, block := range Blocks(body, "provider", "address") {
		addresses = append(addresses, block.Labels[0])
	}
	return addresses
}
