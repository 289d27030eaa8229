package twin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// writer writes the configuration of one directory.
type writer struct {
	strings.Builder
	module module
	setup  setup
	can    abilities
}

// render returns the module's files, without what the binaries cannot do.
func render(m module, s setup, can abilities) map[string]string {
	files := map[string]string{}
	var write func(dir string, parent int)
	write = func(dir string, parent int) {
		w := &writer{module: m, setup: s, can: can}
		w.directory(parent)
		files[path.Join(dir, "main.tf")] = w.String()
		for _, b := range m {
			if b.parent == parent && b.kind == call && b.removal == "" {
				write(path.Join(dir, b.group()), b.id)
			}
		}
	}
	write("", 0)
	for _, r := range s.readers {
		r.render(files, can)
	}
	return files
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *writer) lineIf(condition bool, format string, args ...any) {
	if condition {
		w.line(format, args...)
	}
}

func (w *writer) directory(parent int) {
	w.line("terraform {\n  required_providers {\n    twin = { source = %q }\n  }\n}", w.setup.source)
	w.line(`variable "prefix" { default = "" }`)
	w.line(`variable "given" { default = "" }`)
	w.line(`variable "word" { type = string }`)
	w.line(`variable "secret" { sensitive = true }`)
	w.lineIf(w.can.ephemeral, `variable "fleeting" { ephemeral = true }`)
	var results []block
	for _, b := range w.module {
		if b.parent != parent {
			continue
		}
		w.block(b)
		if b.has(shown) && b.removal == "" {
			results = append(results, b)
		}
	}
	if parent != 0 {
		w.line(`output "stamp" { value = "(%s)" }`, stamps(results))
		return
	}
	w.providers()
	w.imports()
	for _, b := range results {
		w.line(`output %q { value = "%s" }`, b.group(), stamps([]block{b}))
		if b.kind == object && b.has(sensitive) {
			w.line("output \"%s_value\" {\n  value = join(\",\", [for x in %s : x.value])\n  sensitive = true\n}", b.group(), instances(b))
		}
	}
}

// providers declares an alias for as long as an object in the state may need it.
func (w *writer) providers() {
	if slices.Contains(w.setup.aliases, fixed) {
		login := "var.secret"
		if w.can.ephemeral {
			login = "var.fleeting"
		}
		w.line("provider \"twin\" {\n  alias = %q\n  zone = \"east\"\n  login = %s\n}", fixed, login)
	}
	if slices.Contains(w.setup.aliases, late) {
		w.line("provider \"twin\" {\n  alias = %q\n  zone = \"at %s\"\n}", late, stamps(w.module.all(anchor)))
	}
}

func (w *writer) imports() {
	for _, b := range w.module {
		address, group, exists := w.module.first(b.id)
		w.lineIf(exists && b.has(imported), "import {\n  to = %s\n  id = %q\n}", address, handMade(group))
	}
}

// handMade is the ID of an object that is there to be imported.
func handMade(group string) string { return group + "_0_0" }

func (w *writer) block(b block) {
	if b.removal != "" {
		w.lineIf(w.can.removed, "removed {\n  from = %s\n  lifecycle { destroy = %s }\n}", b.address(), b.removal)
		return
	}
	if b.moved {
		before := b
		before.renames--
		w.line("moved {\n  from = %s\n  to = %s\n}", before.address(), b.address())
	}
	switch b.kind {
	case object, file:
		w.object(b)
	case lookup:
		w.lookup(b)
	case call:
		w.call(b)
	}
}

func (w *writer) lookup(b block) {
	w.line(`data "twin_lookup" %q {`, b.label())
	w.metaArguments(b)
	ids := "[]"
	for _, used := range w.module.all(b.uses...) {
		ids = fmt.Sprintf("[for x in %s : x.id]", instances(used))
	}
	w.line("  ids = %s\n}", ids)
}

func (w *writer) call(b block) {
	w.line("module %q {\n  source = \"./%s\"", b.label(), b.group())
	w.metaArguments(b)
	w.line(`  prefix = "${var.prefix}%si${%s}"`, b.group(), key(b))
	w.line(`  given = "%d %s"`, b.value, stamps(w.module.all(b.uses...)))
	w.line("  word = var.word\n  secret = var.secret")
	w.lineIf(w.can.ephemeral, "  fleeting = var.fleeting")
	w.line("}")
}

func (w *writer) repetition(b block) {
	w.lineIf(b.repeat == count, "  count = %d", b.size)
	w.lineIf(b.repeat == forEach, `  for_each = { for i in range(%d) : "k${i}" => i }`, b.size)
}

func (w *writer) metaArguments(b block) {
	w.repetition(b)
	w.lineIf(b.provider != "" && b.kind != call, "  provider = twin.%s", b.provider)
	w.lineIf(b.provider != "" && b.kind == call, "  providers = { twin = twin.%s }", b.provider)
	var after []string
	for _, other := range w.module.all(b.after...) {
		after = append(after, other.address())
	}
	w.lineIf(after != nil, "  depends_on = [%s]", strings.Join(after, ", "))
}

// key is the expression for the number of an instance.
func key(b block) string {
	return cmp.Or(map[repeat]string{count: "count.index", forEach: "each.value"}[b.repeat], "0")
}

// instances is the expression for a collection of a block's instances.
func instances(b block) string {
	if b.repeat == once {
		return b.address() + "[*]"
	}
	return b.address()
}

// stamps is a template that changes whenever one of the blocks' objects is written.
func stamps(blocks []block) string {
	var parts []string
	for _, b := range blocks {
		parts = append(parts, fmt.Sprintf(`${join(",", [for x in %s : x.stamp])}`, instances(b)))
	}
	return strings.Join(parts, " ")
}
