package plan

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
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
)

// Basis is a digest of all that a plan is made from, secrets included.
type Basis [sha256.Size]byte

// Basis returns that of a plan which would now be made from this state, with these versions of the providers.
func (p *Planner) Basis(state guard.State, versions map[string]string) (Basis, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %s\n", p.run.Binary.SHA256, versions, p.run.Inputs.ForLastCheck())
	fmt.Fprintf(hash, "%q %q %d %x\n", state.Backend, state.Lineage, state.Serial, state.Document.ExactContent())
	err := p.store.Module.DescribeExactly(hash)
	return Basis(hash.Sum(nil)), err
}

// Check is a plan that found nothing to do. With MaxAge, a later call with the same basis does without one.
type Check struct {
	Began time.Time `json:"began"`
	// Warnings have their secrets hidden.
	Warnings []exec.Diagnostic `json:"warnings,omitempty"`
}

// CheckFile holds a deployment's last check. One that is lost or damaged costs a plan, and no more.
type CheckFile string

type storedCheck struct {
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
func (f CheckFile) Find(basis Basis, maxAge time.Duration, now time.Time) (Check, bool) {
	var s storedCheck
	data, err := os.ReadFile(string(f))
	if err != nil || json.Unmarshal(data, &s) != nil || s.Seal != s.seal(s.Salt, basis) {
		return Check{}, false
	}
	return s.Check, isYounger(s.Began, maxAge, now)
}

func isYounger(began time.Time, maxAge time.Duration, now time.Time) bool {
	age := now.Sub(began)
	return 0 <= age && age < maxAge // the clock may have been set back
}

// Save replaces the check.
func (f CheckFile) Save(check Check, basis Basis) error {
	salt := rand.Text()
	data, _ := json.Marshal(storedCheck{check, salt, check.seal(salt, basis)})
	return atomicfile.Write(string(f), data, 0o600)
}

// Forget is for when a later plan has found something to do.
func (f CheckFile) Forget() error { return removeIfThere(string(f)) }

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
