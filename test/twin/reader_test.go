package twin

import (
	"fmt"
	"path"
	"strings"
)

// reader is a part of the root module that depends on more than the providers' objects.
type reader struct {
	id     int
	source source
	place  place
	use    use
}

// source is the expression that a reader has. PATH stands for its file's path.
type source string

const (
	content   source = `file("PATH")`
	checksum  source = `filesha256("PATH")`
	existence source = `fileexists("PATH")`
	template  source = `templatefile("PATH", {})`
	// included is read by a template, and not by the configuration.
	included source = `templatefile("${path.module}/NAME.tftpl", {})`
	expiry   source = `provider::twin::is_due("NAME")`

	// With one of these, no check can be quick.
	listing source = `length(fileset(dirname("PATH"), "NAME.txt"))`
	unsure  source = `file(try("PATH"))`
	clock   source = `try(timecmp(plantimestamp(), file("` + outsideDir + `/deadline")) > 0, false)`
)

// place is where a reader's file is.
type place string

const (
	inside  place = "inside the module"
	inChild place = "inside a child"
	beside  place = "beside the module"
	outside place = "at an absolute path"
	linked  place = "behind a link"
)

// outsideDir stands for a directory that each play has of its own.
const outsideDir = "/OUTSIDE"

// use is what becomes of a reader's value. None of these passes it to a provider, whose request would show a change.
type use string

const (
	asOutput    use = "an output"
	asInput     use = "the input of a built-in resource"
	asWarning   use = "a warning"
	asProvision use = "a provisioner's command"
)

func (r reader) name() string { return fmt.Sprint("r", r.id) }

// path is the file's, from the root module.
func (r reader) path() string {
	dir := map[place]string{inChild: r.name(), beside: "..", outside: outsideDir, linked: outsideDir}[r.place]
	return path.Join(dir, r.name()+".txt")
}

func (r reader) render(files map[string]string, can abilities) {
	if r.source == expiry && !can.functions {
		return
	}
	w := &writer{}
	value := r.expression()
	if r.source == included {
		files[path.Join(r.dir(), r.name()+".tftpl")] = fmt.Sprintf("${file(%q)}\n", r.path())
	}
	if r.place == inChild {
		files[path.Join(r.dir(), "main.tf")] = fmt.Sprintf("output \"value\" { value = %s }\n", value)
		w.line(`module %q { source = "./%[1]s" }`, r.name())
		value = "module." + r.name() + ".value"
	}
	switch r.use {
	case asOutput:
		w.line("output %q { value = %s }", r.name(), value)
	case asInput:
		w.line(`resource "terraform_data" %q { input = %s }`, r.name(), value)
	case asWarning:
		w.line("check %q {\n  assert {\n    condition = var.word == \"\"\n    error_message = \"It is ${%s}.\"\n  }\n}", r.name(), value)
	case asProvision:
		w.line("resource \"terraform_data\" %q {\n  provisioner \"local-exec\" { command = \": ${%s}\" }\n}", r.name(), value)
	}
	files[r.name()+".tf"] = w.String()
}

// dir is that of the module which has the expression.
func (r reader) dir() string {
	if r.place == inChild {
		return r.name()
	}
	return ""
}

func (r reader) expression() string {
	file := r.path()
	if r.place == inside || r.place == inChild {
		file = "${path.module}/" + path.Base(file)
	}
	return strings.NewReplacer("PATH", file, "NAME", r.name()).Replace(string(r.source))
}
