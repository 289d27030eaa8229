package testcloud

import (
	"fmt"
	"os"
	"time"
)

const (
	haltFile   = "halt"
	haltedFile = "halted"
)

// Tick is how often a process that waits for the cloud looks at it again.
const Tick = 10 * time.Millisecond

// Moment is just before a step takes effect, or just after.
type Moment struct {
	Step  Step
	After bool
}

func (m Moment) text() string { return fmt.Sprint(m.Step.Planned(), " ", m.After) }

// HaltAt has the provider wait at that moment, until [Cloud.Resume]. Its other steps go on.
func (c Cloud) HaltAt(m Moment) error { return os.WriteFile(c.path(haltFile), []byte(m.text()), 0o600) }

// Reach is for the provider to call at each moment. It waits if that is the one to halt at.
func (c Cloud) Reach(m Moment) error {
	order, _ := os.ReadFile(c.path(haltFile)) // Without the file, nothing halts.
	if string(order) != m.text() {
		return nil
	}
	if err := os.WriteFile(c.path(haltedFile), nil, 0o600); err != nil {
		return err
	}
	for c.has(haltFile) {
		time.Sleep(Tick)
	}
	return nil
}

// HasHalted reports whether the provider has reached the moment.
func (c Cloud) HasHalted() bool { return c.has(haltedFile) }

// Resume lets the provider go on.
func (c Cloud) Resume() error { return os.RemoveAll(c.path(haltFile)) }

// HasResumed reports whether a halt has come and gone.
func (c Cloud) HasResumed() bool { return c.HasHalted() && !c.has(haltFile) }
