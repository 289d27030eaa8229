package journal

import (
	"time"
)

// Holding works out from the messages of a plan or an apply whether Terraform has the state's lock. It takes
// that before it reports on any resource, and frees it only after one of its closing messages. The zero value is ready.
type Holding struct {
	// since is a time by which Terraform had the lock.
	since time.Time
	// awaitsCreate is set from an apply's list of changes until its first one begins.
	awaitsCreate bool
	inFlight     int
	closing      bool
}

// Message takes the type and the action of the next message.
func (h *Holding) Message(kind, action string) {
	switch kind {
	case "refresh_start":
	case "planned_change":
		h.awaitsCreate = h.awaitsCreate || action == "create" || action == "replace"
	case "apply_start":
		h.awaitsCreate = false
		h.inFlight++
	case "apply_complete", "apply_errored":
		h.inFlight--
	case "change_summary", "diagnostic", "log":
		h.closing = h.closing || !h.since.IsZero()
		return
	default:
		return
	}
	if h.since.IsZero() {
		h.since = time.Now()
	}
}

// Explain returns the error of a command that was started at that time and has ended. If Terraform
// cannot have freed its lock, that is a [*DiedLockedError].
func (h *Holding) Explain(err error, started time.Time, isApply bool) error {
	// An apply that succeeds frees its lock before it says so.
	mayHaveFinished := isApply && !h.awaitsCreate && h.inFlight <= 0
	if h.since.IsZero() || h.closing || mayHaveFinished {
		return err
	}
	return &DiedLockedError{error: err, started: started, locked: h.since}
}

// DiedLockedError is the failure of a command whose Terraform has died with the state's lock.
type DiedLockedError struct {
	error
	started, locked time.Time
}

func (e *DiedLockedError) Unwrap() error { return e.error }

// Owns reports whether a lock of that date is the one that Terraform has left. It can be another only if
// somebody has freed that by force, and then the date tells. Some backends keep only whole seconds.
func (e *DiedLockedError) Owns(created time.Time) bool {
	return !created.Before(e.started.Truncate(time.Second)) && !created.After(e.locked)
}
