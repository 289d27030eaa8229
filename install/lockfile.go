package install

import (
	"errors"
	"io/fs"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/providersource"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// lock is one provider block of a lock file.
type lock struct {
	version string
	hashes  []string
}

// readLocks returns no locks for a file that is absent. One that cannot be
// understood is an error, never a licence to take the newest versions.
func readLocks(path string) (map[tfaddr.Provider]lock, error) {
	if _, err := os.Stat(path); path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text, err := text.ReadFile(path, 1<<20)
	if err != nil {
		return nil, err
	}
	var content struct {
		Providers []struct {
			Address string   `hcl:"address,label"`
			Version string   `hcl:"version"`
			Hashes  []string `hcl:"hashes,optional"`
			Rest    hcl.Body `hcl:",remain"`
		} `hcl:"provider,block"`
		Rest hcl.Body `hcl:",remain"`
	}
	body, err := hclfile.ParseValues(text, path)
	if err != nil {
		return nil, fault.Invalid.Errorf("the lock file %s is not valid: %w", path, err)
	}
	if diags := gohcl.DecodeBody(body, nil, &content); diags.HasErrors() {
		return nil, fault.Invalid.Errorf("the lock file is not valid: %w", diags)
	}
	locks := map[tfaddr.Provider]lock{}
	for _, block := range content.Providers {
		address, err := parseAddress(block.Address, providersource.TerraformHost)
		if err != nil {
			return nil, fault.Invalid.Errorf("the lock file %s is not valid: %w", path, err)
		}
		if _, ok := parseVersion(block.Version); !ok {
			return nil, fault.Invalid.Errorf("the lock file %s is not valid: %q is not an exact version of %s", path, block.Version, address)
		}
		if _, repeated := locks[address]; repeated {
			return nil, fault.Invalid.Errorf("the lock file %s is not valid: it lists %s twice", path, address)
		}
		locks[address] = lock{block.Version, block.Hashes}
	}
	return locks, nil
}
