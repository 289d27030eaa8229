// Package lastcheck remembers a deployment's last plan that found nothing to do, so that
// a later call with the same inputs can do without one.
package lastcheck

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

// Basis is a digest of all that a plan is made from, secrets included.
type Basis [sha256.Size]byte

// Check is a plan that found nothing to do.
type Check struct {
	Began time.Time `json:"began"`
	// Warnings have their secrets hidden.
	Warnings []exec.Diagnostic `json:"warnings,omitempty"`
}

// File holds one check. One that is lost or damaged costs a plan, and no more.
type File string

type stored struct {
	Check
	Salt string `json:"salt"`
	Seal string `json:"seal"`
}

// seal ties the check to its basis, and shows any damage to it.
func (c Check) seal(salt string, basis Basis) string {
	encoded, _ := json.Marshal(c) // a time, texts and numbers
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %x %s", salt, basis, encoded)))
}

// Find returns the check if it was made from that basis, less than maxAge before now.
func (f File) Find(basis Basis, maxAge time.Duration, now time.Time) (Check, bool) {
	var s stored
	if data, err := os.ReadFile(string(f)); err != nil || json.Unmarshal(data, &s) != nil || s.Seal != s.seal(s.Salt, basis) {
		return Check{}, false
	}
	age := now.Sub(s.Began)
	return s.Check, 0 <= age && age < maxAge // the clock may have been set back
}

// Save replaces the check.
func (f File) Save(check Check, basis Basis) error {
	salt := rand.Text()
	data, _ := json.Marshal(stored{check, salt, check.seal(salt, basis)})
	return atomicfile.Write(string(f), data, 0o600)
}

// Forget is for when a later plan has found something to do.
func (f File) Forget() error {
	if err := os.Remove(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
