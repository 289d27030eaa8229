package tools

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

func (t *tool) start(args, env []string, stdin io.Reader) error {
	err := t.Start(t.ctx, args, env, stdin)
	if _, exited := errors.AsType[Exit](err); !exited {
		t.fatal = err
	}
	return err
}

func env(t *tool) error {
	o, err := t.parse("+i,ignore-environment u,unset=")
	if err != nil {
		return err
	}
	vars := []string{}
	if !o.has("i") {
		vars = append(vars, t.Env()...)
	}
	unset := func(name string) {
		vars = slices.DeleteFunc(vars, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	for _, name := range o.values["u"] {
		unset(name)
	}
	command := o.operands
	for ; len(command) > 0 && strings.Contains(command[0], "="); command = command[1:] {
		name, _, _ := strings.Cut(command[0], "=")
		unset(name)
		vars = append(vars, command[0])
	}
	if len(command) > 0 {
		return t.start(command, vars, t.Stdin)
	}
	for _, pair := range vars {
		fmt.Fprintln(t.out, pair)
	}
	return nil
}

func printenv(t *tool) error {
	o, err := t.parse("")
	if err != nil {
		return err
	}
	if len(o.operands) == 0 {
		return env(t)
	}
	return t.printEach(o.operands, func(name string) (string, bool) { return Getenv(t.Env(), name) })
}

func which(t *tool) error {
	o, err := t.parseOperands("", 1)
	if err != nil {
		return err
	}
	return t.printEach(o.operands, func(name string) (string, bool) {
		path := t.Find(name)
		return path, path != ""
	})
}

// printEach fails silently for a name that is not found.
func (t *tool) printEach(names []string, find func(string) (string, bool)) error {
	for _, name := range names {
		if found, ok := find(name); ok {
			fmt.Fprintln(t.out, found)
		} else {
			t.failed = true
		}
	}
	return nil
}

func xargs(t *tool) error {
	o, err := t.parse("+0,null r,no-run-if-empty n,max-args= I=")
	if err != nil {
		return err
	}
	data, err := io.ReadAll(input{t, t.Stdin})
	if err != nil {
		return err
	}
	var items []string
	if !o.has("0") {
		items, err = splitItems(string(data), o.has("I"))
	} else if len(data) > 0 {
		items = strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
	}
	if err != nil {
		return err
	}
	commands, err := t.batches(o, items)
	if err != nil {
		return err
	}
	var status error
	for _, command := range commands {
		err := t.start(command, t.Env(), strings.NewReader(""))
		switch exit, ok := errors.AsType[Exit](err); {
		case exit == 255:
			return Exit(124)
		case ok:
			status = Exit(123)
		case err != nil:
			return err
		}
	}
	return status
}

func (t *tool) batches(o options, items []string) (commands [][]string, err error) {
	command := o.operands
	if len(command) == 0 {
		command = []string{"echo"}
	}
	switch {
	case o.has("I") && o.has("n"):
		return nil, t.unsupported("-I with -n")
	case o.has("I"):
		for _, item := range items {
			filled := []string{command[0]}
			for _, arg := range command[1:] {
				filled = append(filled, strings.ReplaceAll(arg, o.value("I", ""), item))
			}
			commands = append(commands, filled)
		}
		return commands, nil
	case len(items) == 0 && !o.has("r"):
		return [][]string{command}, nil
	}
	size, err := t.count(o.value("n", "5000"))
	if err != nil || size == 0 {
		return nil, t.unsupported("-n %s", o.value("n", ""))
	}
	for batch := range slices.Chunk(items, size) {
		commands = append(commands, slices.Concat(command, batch))
	}
	return commands, nil
}

// splitItems splits at newlines, and unless byLine at blanks, minding quotes.
func splitItems(text string, byLine bool) (items []string, err error) {
	var item []byte // nil between items
	for text += "\n"; text != ""; {
		c := text[0]
		switch text = text[1:]; {
		case c == '\n', (c == ' ' || c == '\t') && (!byLine || item == nil):
			if item != nil {
				items, item = append(items, string(item)), nil
			}
		case c == '\'' || c == '"':
			quoted, rest, closed := strings.Cut(text, string(c))
			if !closed || strings.Contains(quoted, "\n") {
				return nil, errors.New("unmatched quote")
			}
			item, text = append(append([]byte{}, item...), quoted...), rest
		case c == '\\' && len(text) > 1:
			item, text = append(item, text[0]), text[1:]
		default:
			item = append(item, c)
		}
	}
	return items, nil
}
