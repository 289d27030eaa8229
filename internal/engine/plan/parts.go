package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/report"
)

// Parts are texts that stand for all that a plan's digest covers. None holds a known secret.
type Parts struct {
	Backend, State, Binary, Providers, Module, Inputs, Changes string
}

// part is a position in a digest, which starts with a few hexadecimal digits for each of these.
// Those only explain a mismatch. The rest of it covers all the parts at full strength.
type part int

const (
	backendPart part = iota
	statePart
	binaryPart
	providersPart
	modulePart
	inputsPart
	partCount
)

const (
	partDigits  = 4
	wholeDigits = report.DigestDigits - int(partCount)*partDigits
)

var partNames = [partCount]string{
	backendPart:   "the backend or workspace",
	statePart:     "the state, which has been written since or is another one",
	binaryPart:    "the binary's version",
	providersPart: "the providers' versions",
	modulePart:    "the module's files or children",
	inputsPart:    "the inputs (the ID, variables, environment, providers' settings or imports, or whether it is a destroy)",
}

// Digest returns the name of the plan. The module and the inputs may hold a secret that nothing marks as
// one. So their digits also depend on the backend and the state, without which no guess can be tested.
func (p Parts) Digest() string {
	digits := func(count int, texts ...string) string {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
		return hex.EncodeToString(sum[:])[:count]
	}
	short := [partCount]string{
		backendPart:   digits(partDigits, p.Backend),
		statePart:     digits(partDigits, p.State),
		binaryPart:    digits(partDigits, p.Binary),
		providersPart: digits(partDigits, p.Providers),
		modulePart:    digits(partDigits, p.Backend, p.State, p.Module),
		inputsPart:    digits(partDigits, p.Backend, p.State, p.Inputs),
	}
	return strings.Join(short[:], "") + digits(wholeDigits, p.Backend, p.State, p.Binary, p.Providers, p.Module, p.Inputs, p.Changes)
}

// Mismatch explains why an approved digest is not that of a plan. It is empty if the approved text is no digest.
func Mismatch(approved, actual string) string {
	_, err := hex.DecodeString(approved)
	if err != nil || len(approved) != report.DigestDigits || len(actual) != report.DigestDigits {
		return ""
	}
	differs := func(p part) bool {
		start := int(p) * partDigits
		return approved[start:start+partDigits] != actual[start:start+partDigits]
	}
	compared := partCount
	if differs(backendPart) || differs(statePart) {
		compared = modulePart
	}
	var names []string
	for p := range compared {
		if differs(p) {
			names = append(names, partNames[p])
		}
	}
	if len(names) == 0 {
		return "it differs from the approved plan only in its changes. Something has changed outside Terraform, or the targets or other options are not the same, " +
			"or the plan differs each time, as with plantimestamp(), and so cannot be approved by digest"
	}
	return "it differs from the approved plan in " + strings.Join(names, ", and in ")
}
