package testcloud

import (
	"os"
	"strings"
)

// Failure is a point at which the provider can be told to fail.
type Failure string

// The failures.
const (
	BeforeCreate Failure = "before a create"
	// AfterCreate leaves an object, which Terraform marks as tainted.
	AfterCreate  Failure = "after a create"
	BeforeDelete Failure = "before a delete"
)

// Fail has the first object of each group whose name ends so fail, until the next call. The empty failure is none.
func (c Cloud) Fail(failure Failure, groupEnd string) error {
	return os.WriteFile(c.path("failure"), []byte(string(failure)+":"+groupEnd), 0o600)
}

// Fails reports whether the object is to fail at that point.
func (c Cloud) Fails(failure Failure, group, key string) bool {
	order, _ := os.ReadFile(c.path("failure")) // Without the file, nothing fails.
	groupEnd, ordered := strings.CutPrefix(string(order), string(failure)+":")
	return ordered && strings.HasSuffix(group, groupEnd) && key == "0"
}
