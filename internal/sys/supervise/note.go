package supervise

import (
	"encoding/json"
	"os"
	"time"

	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

// graceIfUnknown is for a program whose note is lost. It is long, because a second
// interrupt that comes too early loses state, and one that comes late only time.
const graceIfUnknown = 5 * time.Minute

// note is a file beside the log, with what a later process needs to stop the
// program. The host keeps it in use, which shows that the host is alive.
type note struct {
	Grace   time.Duration `json:"grace"`
	Process identity      `json:"process,omitzero"`
	// Interrupts counts those sent so far, the last of them at Interrupted.
	Interrupts  int       `json:"interrupts,omitempty"`
	Interrupted time.Time `json:"interrupted,omitzero"`
	// Hurried is set once the work in flight is to be stopped at once.
	Hurried bool `json:"hurried,omitempty"`
}

// identity names a process for good: a later one with its ID has another start.
type identity struct {
	PID   int   `json:"pid"`
	Start int64 `json:"start"`
}

func (l Log) notePath() string { return string(l) + ".note" }

func (l Log) readNote() note {
	var n note
	data, _ := bounded.ReadFile(l.notePath(), 4<<10)
	if json.Unmarshal(data, &n) != nil || n.Grace <= 0 || n.Interrupts < 0 || n.Interrupts > 0 && n.Interrupted.IsZero() {
		return note{Grace: graceIfUnknown}
	}
	return n
}

// writeNote writes in place, so that the file stays in use. It ignores errors: a
// missing note only makes a later process wait longer.
func (l Log) writeNote(n note) {
	file, err := os.OpenFile(l.notePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	data, _ := json.Marshal(n) // numbers and a time
	if _, err := file.Write(data); err == nil {
		_ = file.Truncate(int64(len(data)))
	}
}

// countInterrupt comes before the signal, so that none is sent twice by mistake.
func (l Log) countInterrupt(n *note) {
	n.Interrupts, n.Interrupted = n.Interrupts+1, time.Now()
	l.writeNote(*n)
}

// noteHurry also shortens the grace period, for a later process that has to finish the stop.
func (l Log) noteHurry(n *note) {
	n.Hurried = true
	n.Grace = min(n.Grace, n.sinceInterrupt()+DefaultGrace)
	l.writeNote(*n)
}

// sinceInterrupt is zero before the first, and if the clock has been set back.
func (n note) sinceInterrupt() time.Duration {
	if n.Interrupts == 0 {
		return 0
	}
	return max(time.Since(n.Interrupted), 0)
}
