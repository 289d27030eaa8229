package simulation

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var exemptionsFlag = flag.Bool("exemptions", false, "with -v, report in how many histories each exemption fires, and in how many it is needed")

// census counts the histories in which each exemption fires, and those that fail without it.
type census struct {
	mu           sync.Mutex
	fires, needs [exemptionCount]int
	// firstSeed is the lowest that needs it.
	firstSeed [exemptionCount]uint64
}

// add takes a history that has passed, and plays it again without each exemption that it has used.
func (c *census) add(seed uint64, h history, fired exemptionSet) {
	for e := range exemptionCount {
		if !fired.has(e) {
			continue
		}
		broken, _ := play(h, rules{switchedOff: e.alone()})
		c.mu.Lock()
		c.fires[e]++
		if broken != "" {
			c.needs[e]++
			if c.firstSeed[e] == 0 || seed < c.firstSeed[e] {
				c.firstSeed[e] = seed
			}
		}
		c.mu.Unlock()
	}
}

func (c *census) String() string {
	const row = "%-24s %8v %8v %11v\n"
	table := fmt.Sprintf(row, "exemption", "fires", "needed", "first seed")
	for e := range exemptionCount {
		table += fmt.Sprintf(row, exemptions[e].name, c.fires[e], c.needs[e], c.firstSeed[e])
	}
	return table
}

// exemptionsNamed returns the set of the one with that name, or the empty set for "".
func exemptionsNamed(t *testing.T, name string) exemptionSet {
	for e := range exemptionCount {
		if exemptions[e].name == name {
			return e.alone()
		}
	}
	require.Empty(t, name, "no exemption has that name")
	return 0
}

func TestEachExemptionIsALimitInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/recovery.md")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(strings.Join(strings.Fields(string(page)), " "), "## Limits ")
	limits, _, _ := strings.Cut(rest, " ## ")
	for _, e := range exemptions {
		assert.NotEmpty(t, e.name)
		assert.True(t, e.limit != "" && strings.Contains(limits, e.limit), "%s stands for a limit that the docs lack: %q", e.name, e.limit)
	}
}

// TestRareExemptionsAreNeeded has a history for each exemption that a million seeds may not need.
func TestRareExemptionsAreNeeded(t *testing.T) {
	for e, h := range map[exemption]history{
		runTakenForDead: {
			on(0, add), on(0, deploy, strike{atStart, 0, stall}), on(1, observe), on(1, accept),
			on(1, deploy, strike{inCreate, 0, killTerraform}), on(1, unlock), on(0, resume),
		},
		latePush: {
			on(0, add), on(0, deploy, strike{atWrite, 0, refuse}), on(0, deploy, strike{atPush, 0, stall}), on(1, observe), on(1, accept),
			on(1, deploy, strike{inCreate, 0, killTerraform}), on(1, unlock), on(0, resume),
		},
		addressTaken: {
			on(0, addGateways), on(0, add), on(0, deploy, strike{atStart, 0, stall}), on(1, observe), on(1, accept),
			on(1, deploy, strike{atWrite, 0, crash}), on(1, unlock), on(0, resume), on(1, observe),
		},
		receiptOverwritten: {
			on(0, keepReceiptBeside), on(0, add), on(0, deploy, strike{atBesideWrite, 1, stall}), on(0, add),
			on(1, deploy, strike{inCreate, 0, killTerraform}), on(0, resume),
		},
		lockAtOtherAddress: {
			on(0, addGateways), on(0, add), on(0, deploy, strike{atChange, 0, crash}),
			on(0, switchBackend), on(0, observe), on(0, switchBackend),
		},
	} {
		broken, _ := play(h, rules{})
		assert.Empty(t, broken, exemptions[e].name)
		broken, _ = play(h, rules{switchedOff: e.alone()})
		assert.NotEmpty(t, broken, "%s is not needed", exemptions[e].name)
	}
}
