package twin

import (
	"fmt"

	"github.com/tfsafe/tfsafe/internal/testing/testcloud"
)

// object writes a resource, with the blocks that serve only it.
func (w *writer) object(b block) {
	value := "${var.given} " + stamps(w.module.all(b.uses...))
	if b.has(variable) {
		value += " ${var.word}"
	}
	if b.has(sensitive) {
		value += " ${var.secret}"
	}
	hasToken := b.has(ephemeralResource) && w.can.ephemeral
	w.lineIf(hasToken, `ephemeral "twin_token" %q { subject = "%s" }`, b.group(), stamps(w.module.all(b.uses...)))
	w.lineIf(b.has(announced) && w.can.actions, "action \"twin_announce\" %q {\n  config { text = \"${var.prefix}%[1]s ${var.word}\" }\n}", b.group())
	if b.has(greeted) && w.can.actions {
		w.line(`action "twin_announce" "greet_%s" {`, b.group())
		w.repetition(b)
		w.line("  config { text = \"greeting ${var.prefix}%s_${%s}\" }\n}", b.group(), key(b))
	}

	w.line(`resource %q %q {`, b.typeName(), b.label())
	w.metaArguments(b)
	w.line(`  group = "${var.prefix}%s"`, b.group())
	w.line("  key = %s", key(b))
	w.line(`  value = "%d %s"`, b.value, value)
	w.line("  generation = %d", b.generation)
	// While its key is unknown, so is the whole map.
	w.lineIf(b.has(secretInside), `  data = { "of %s" = var.secret }`, stamps(w.module.all(b.uses...)))
	w.lineIf(hasToken, "  password = ephemeral.twin_token.%s.value", b.group())
	w.lineIf(!hasToken && b.has(ephemeralVariable) && w.can.ephemeral, "  password = var.fleeting")
	w.lineIf(b.has(provisioned), `  provisioner "local-exec" { command = %q }`, provisioner("provision"))
	w.lineIf(b.has(deprovisioned), "  provisioner \"local-exec\" {\n    when = destroy\n    command = %q\n  }", provisioner("deprovision"))
	w.lifecycle(b)
	w.line("}")
}

// provisioner is a command that logs its step, or fails if the cloud refuses that.
func provisioner(verb string) string {
	only := "$TWIN_CLOUD/" + testcloud.OnlyDir
	return fmt.Sprintf("{ test ! -d %[1]s || test -e %[1]s/'%[2]s'; } && echo %[2]s >> $TWIN_CLOUD/log", only, verb+" ${self.id}")
}

func (w *writer) lifecycle(b block) {
	w.line("  lifecycle {")
	w.lineIf(b.has(createBeforeDestroy), "    create_before_destroy = true")
	w.lineIf(b.has(preventDestroy), "    prevent_destroy = true")
	w.lineIf(b.has(ignoreChanges), "    ignore_changes = [value]")
	for _, trigger := range w.module.all(b.trigger) {
		w.line("    replace_triggered_by = [%s]", trigger.address())
	}
	w.lineIf(b.has(enabled) && b.repeat == once && w.can.enabled, `    enabled = var.word != "word-1"`)
	w.lineIf(b.has(precondition), "    precondition {\n      condition = var.word != \"word-2\"\n      error_message = \"Not that word.\"\n    }")
	w.lineIf(b.has(postcondition), "    postcondition {\n      condition = !endswith(self.stamp, \"_2@1\")\n      error_message = \"Not a second time.\"\n    }")
	if b.has(announced) && w.can.actions {
		w.line("    action_trigger {\n      events = [before_create, after_update]\n      actions = [action.twin_announce.%s]\n    }", b.group())
	}
	if b.has(greeted) && w.can.actions {
		index := map[repeat]string{count: "[count.index]", forEach: "[each.key]"}[b.repeat]
		w.line("    action_trigger {\n      events = [after_create]\n      actions = [action.twin_announce.greet_%s%s]\n    }", b.group(), index)
	}
	w.line("  }")
}
