package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMismatchNamesThePartsThatDiffer(t *testing.T) {
	const in = "it differs from the approved plan in "
	for want, other := range map[string]Parts{
		in + partNames[backendPart]: {Backend: "b"},
		in + partNames[statePart]:   {State: "s"},
		in + partNames[binaryPart]:  {Binary: "b"},
		in + partNames[modulePart]:  {Module: "m"},
		in + partNames[providersPart] + ", and in " + partNames[inputsPart]: {Providers: "p", Inputs: "i"},
	} {
		assert.Equal(t, want, Mismatch(Parts{}.Digest(), other.Digest()))
	}
	assert.Contains(t, Mismatch(Parts{}.Digest(), Parts{Changes: "c"}.Digest()), "only in its changes")
	assert.Empty(t, Mismatch("yes", Parts{}.Digest()))
}

func TestNoGuessAtTheInputsCanBeTestedWithoutTheState(t *testing.T) {
	const start = int(modulePart) * partDigits
	actual := Parts{State: "lineage", Module: "m", Inputs: "pin=1234"}.Digest()
	guessed := Parts{Module: "m", Inputs: "pin=1234"}.Digest()
	assert.NotEqual(t, actual[start:][:partDigits], guessed[start:][:partDigits])
	assert.NotEqual(t, actual[start+partDigits:][:partDigits], guessed[start+partDigits:][:partDigits])
}
