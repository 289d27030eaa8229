package plan

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/module/watch"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/atomicfile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// transcriptFormat is a part of the key, so that no other release opens a file that it would misread.
// It rises with any change to what is stored, and with any new reason why a module does not qualify.
const transcriptFormat = 1

// cleanPlan is a full plan that found nothing to do, with all that it takes to know whether a new one would.
type cleanPlan struct {
	Began time.Time
	// Warnings have their secrets hidden.
	Warnings       []exec.Diagnostic
	Versions       map[string]string
	VersionChanges []VersionChange

	Files       watch.Files
	FilesDigest [sha256.Size]byte
	Transcript  providers.Transcript
	// FalseAlarms counts the replays in a row that have differed, and were followed by a clean plan.
	FalseAlarms int
}

// transcriptKey is made from the module, the inputs and the state. It is stored nowhere.
type transcriptKey [sha256.Size]byte

func (k transcriptKey) forSealing() redact.Key {
	return redact.Key(fmt.Sprintf("transcript %d %x", transcriptFormat, k))
}

// transcriptFile holds a cleanPlan, encrypted. One that is lost or damaged costs a plan, and no more.
type transcriptFile string

// errOtherKey also stands for damage, which looks the same.
var errOtherKey = errors.New("the transcript is sealed under another key")

func (f transcriptFile) open(key transcriptKey) (clean cleanPlan, err error) {
	sealed, err := os.ReadFile(string(f))
	if err != nil {
		return cleanPlan{}, err
	}
	plain, err := key.forSealing().Open(sealed)
	if err != nil {
		return cleanPlan{}, errOtherKey
	}
	err = json.Unmarshal(plain, &clean)
	return clean, err
}

func (f transcriptFile) save(key transcriptKey, clean cleanPlan) error {
	plain, err := json.Marshal(clean)
	if err != nil {
		return err
	}
	return atomicfile.Write(string(f), key.forSealing().Seal(plain), 0o600)
}

// toldFile holds a digest of what a notice has last said.
type toldFile string

// isNews also notes the message. If that fails, it is merely told again.
func (f toldFile) isNews(message string) bool {
	digest := text.Digest(message)
	if told, _ := os.ReadFile(string(f)); string(told) == digest {
		return false
	}
	_ = os.WriteFile(string(f), []byte(digest), 0o600)
	return true
}

// forget has the next message told, whatever it is.
func (f toldFile) forget() { _ = os.Remove(string(f)) }
