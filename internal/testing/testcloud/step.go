package testcloud

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Step is one write to the cloud, as a verb and its object. For a create that is the
// group and the key, "create b1_0", and otherwise the object's birth, "delete b1_0_2".
type Step string

// Create returns the step that makes an object.
func Create(group, key string) Step { return Step("create " + group + "_" + key) }

// Update returns the step that changes the object of that birth.
func Update(birth string) Step { return Step("update " + birth) }

// Delete returns the step that ends the object of that birth.
func Delete(birth string) Step { return Step("delete " + birth) }

// Planned returns the step as a plan knows it, with only the group and the key of its object.
func (s Step) Planned() Step {
	verb, object, _ := strings.Cut(string(s), " ")
	group, key := Name(object)
	return Step(verb + " " + group + "_" + key)
}

// Fate is what the provider does with a step.
type Fate string

// The fates.
const (
	Answered Fate = "answered"
	// Unanswered takes effect, and then fails without a word of the object, as if the provider had died.
	Unanswered Fate = "unanswered"
	// Refused fails before any effect.
	Refused Fate = "refused"
)

// OnlyDir is in the cloud's directory while steps are restricted. It has a file of each name that is permitted.
const OnlyDir = "only"

// Restrict has all other steps than these refused, until [Cloud.Reset].
func (c Cloud) Restrict(steps map[Step]Fate) error {
	err := os.Mkdir(c.path(OnlyDir), 0o700)
	for step, fate := range steps {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.path(OnlyDir), string(step)), []byte(fate), 0o600))
	}
	return err
}

// FateOf returns what the provider is to do with a step.
func (c Cloud) FateOf(step Step) Fate {
	if !c.has(OnlyDir) {
		return Answered
	}
	fate, err := os.ReadFile(filepath.Join(c.path(OnlyDir), string(step)))
	if err != nil {
		return Refused
	}
	return Fate(fate)
}

// Reset lifts a restriction, and forgets a halt.
func (c Cloud) Reset() (err error) {
	for _, name := range []string{OnlyDir, haltFile, haltedFile} {
		err = errors.Join(err, os.RemoveAll(c.path(name)))
	}
	return err
}
