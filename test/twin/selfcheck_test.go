package twin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheUsualHistoriesDrawOnEverything(t *testing.T) {
	var all strings.Builder
	for seed := uint64(1); seed <= defaultHistoryCount; seed++ {
		h := generate(seed)
		assert.Equal(t, h, generate(seed))
		all.WriteString(h.String())
	}
	for _, want := range []string{
		"product:terraform version:1.14.9} source", "product:opentofu version:1.11.5} source", "gateway:always", "gateway: ", "gateway:never",
		"scripts:always", "pool:true", "pool:false", "inPlace:true", "inPlace:false", "lockFile:true", "caches:true", "observe:true",

		`-- b\d+/b\d+/main.tf`, "count =", "for_each =", "provider = twin.fixed", "provider = twin.late", "providers =", `data "twin_lookup"`, "depends_on",
		"create_before_destroy =", "prevent_destroy", "ignore_changes", "replace_triggered_by", "precondition", "postcondition", "enabled =",
		"action_trigger", "import {", "echo provision", "when = destroy", "{var.secret}", "password = var.fleeting", "password = ephemeral",

		string(move), string(forget), string(flipOrder), "changeVariable", "deletes:true", "deletes:false", "target:[1-9]", "destroy:true",
		"failure:before a create", "failure:after a create", "failure:before a delete", "upgrade:true", "upgrade:false",
		"changeBinary", "losesReceipt:true", "losesReceipt:false",
	} {
		assert.True(t, regexp.MustCompile(want).MatchString(all.String()), "no history has %s", want)
	}
}

func TestTheKillsDrawOnEverything(t *testing.T) {
	var all strings.Builder
	for seed := uint64(1); seed <= 100; seed++ {
		h := generateKill(seed)
		assert.Equal(t, h, generateKill(seed))
		all.WriteString(h.String())
	}
	for _, want := range []string{
		"reach:Terraform", "reach:everything", "reach:the machine", "kill{destroy:true", "after:true", "after:false", "cutsOff:true", "cutsOff:false",
		"remote:true", "remote:false", "stash:true", "stash:false", "[after_create]", "data = {", "twin_file", string(succeed),
	} {
		assert.True(t, strings.Contains(all.String(), want), "no history has %s", want)
	}
}

func TestTheQuickChecksDrawOnEverything(t *testing.T) {
	var all strings.Builder
	for seed := uint64(1); seed <= 200; seed++ {
		h := generateQuick(seed)
		assert.Equal(t, h, generateQuick(seed))
		all.WriteString(h.String())
	}
	for _, want := range []string{
		"file(", "filesha256(", "fileexists(", "templatefile(", "fileset(", "file(try(", "plantimestamp(", "is_due(", "ephemeral \"", ".tftpl --",
		string(inside), string(inChild), string(beside), string(outside), string(linked), string(rewrite), string(resave), string(erase), string(restore),
		"drift{", "fallDue{", "passDeadline{", "outliveMaxAge{", "stray{", "edit{", "changeVariable{", "newDir{", "remote:true", "inPlace:true",
	} {
		assert.True(t, strings.Contains(all.String(), want), "no history has %s", want)
	}
}

func TestAnAddressGivesTheNameInTheCloud(t *testing.T) {
	assert.Equal(t, "b1_0", nameAt("twin_object.b1"))
	assert.Equal(t, "b99_1", nameAt("twin_file_v2.b99_2[1]"))
	assert.Equal(t, "b2i1b3i0b5_2", nameAt(`module.b2_1["k1"].module.b3.twin_object.b5["k2"]`))
}

func TestOnlyTheOrderOfDependentStepsCounts(t *testing.T) {
	var entries []entry
	for id := 1; id <= 3; id++ {
		address := fmt.Sprint("twin_object.b", id)
		fields := map[string]any{"attributes": map[string]any{"id": fmt.Sprintf("b%d_0_1", id)}}
		entries = append(entries, entry{resource: address, address: address, fields: fields})
	}
	entries[1].fields["dependencies"] = []any{"twin_object.b1"}
	o := order{module{{id: 1}, {id: 2, uses: []int{1}}, {id: 3}}, entries, entries}
	for _, verb := range []string{"create", "delete"} {
		logOf := func(ids ...int) (o outcome) {
			for _, id := range ids {
				o.log = append(o.log, fmt.Sprintf("%s b%d_0_1", verb, id))
			}
			return o
		}
		assert.Empty(t, compare(o, logOf(1, 2, 3), logOf(3, 1, 2)))
		assert.Contains(t, compare(o, logOf(1, 2, 3), logOf(2, 1, 3)), "the order of the steps")
	}
}

func TestShrinkingKeepsOnlyWhatAFailureNeeds(t *testing.T) {
	h := generate(1)
	h.steps = slices.Insert(h.steps, 2, step(drift{nth: 99}))
	shortest := shrink(h, func(h history) bool {
		return slices.Contains(h.steps, step(drift{nth: 99})) && len(h.module.all(2)) > 0
	})
	assert.Equal(t, []step{drift{nth: 99}}, shortest.steps)
	assert.Equal(t, h.module[1:2], shortest.module)
}
