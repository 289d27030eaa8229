package upgrade_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/module/workcopy"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

func TestTheSingleRunOfAReceiptBecomesAList(t *testing.T) {
	const keys = `"q": 18446744073709551615, "r": "run", "c": {"a.new": "", "a.replaced": "old"}, "u": true`
	const list = `"x": [{"r": "run", "c": {"a.new": {"b": ""}, "a.replaced": {"b": "old"}}, "u": true}]`
	converted := string(upgrade.Receipt([]byte("{" + keys + "}")))
	assert.JSONEq(t, "{"+keys+","+list+"}", converted)
	assert.Contains(t, converted, "18446744073709551615")
}

func TestAReceiptWithAListOrWithoutARunStaysAsItIs(t *testing.T) {
	for _, stored := range []string{`{"r": "folded", "x": [{"r": "one"}, {"r": "two"}]}`, `{"x": [{"r": "one"}]}`, `{"q": 1}`} {
		assert.Equal(t, stored, string(upgrade.Receipt([]byte(stored))))
	}
}

func TestARecordGetsABaseOnlyIfItHasNone(t *testing.T) {
	assert.JSONEq(t, `{"unsettled": "run", "base": 7}`, string(upgrade.Record([]byte(`{"unsettled": "run"}`), 7)))
	assert.JSONEq(t, `{"unsettled": "run", "base": 0}`, string(upgrade.Record([]byte(`{"unsettled": "run", "base": 0}`), 7)))
}

func TestDamageIsLeftForTheCallerToReport(t *testing.T) {
	for _, stored := range []string{"", "null", "[]", `{"r": "cut`} {
		assert.Equal(t, stored, string(upgrade.Receipt([]byte(stored))))
		assert.Equal(t, stored, string(upgrade.Record([]byte(stored), 1)))
	}
}

func TestTheImpliedPlaceHasTheRulesThatItsArchivesWereMadeUnder(t *testing.T) {
	assert.Equal(t, workcopy.UnnamedPlace, workcopy.Place(upgrade.ImpliedPlace))
}
