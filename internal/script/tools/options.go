package tools

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

var errNoOperand = errors.New("missing operand")

// options are a parsed command line. Each option is filed under its first name.
type options struct {
	values   map[string][]string
	operands []string
}

func (o options) has(name string) bool { return len(o.values[name]) > 0 }

func (o options) value(name, fallback string) string {
	if values := o.values[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return fallback
}

// parse reads the arguments as GNU tools do. In spec, spaces separate options,
// commas separate an option's names, and a final "=" means that it takes a
// value. A leading "+" makes the first operand end the options.
func (t *tool) parse(spec string) (options, error) {
	spec, ordered := strings.CutPrefix(spec, "+")
	o := options{values: map[string][]string{}}
	args := t.Args
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			o.operands = append(o.operands, args...)
			return o, nil
		case len(arg) < 2 || arg[0] != '-':
			if o.operands = append(o.operands, arg); ordered {
				o.operands = append(o.operands, args...)
				return o, nil
			}
			continue
		}
		long := arg[1] == '-'
		for rest := arg[1:]; rest != ""; {
			name, value, given := rest[:1], rest[1:], len(rest) > 1
			shown := "-" + name
			if rest = rest[1:]; long {
				name, value, given = strings.Cut(rest, "=")
				shown, rest = "--"+name, ""
			}
			key, takesValue := findOption(spec, name)
			switch {
			case key == "", long && (len(name) == 1 || given && !takesValue):
				return o, t.unsupported("%s", shown)
			case takesValue && given:
				rest = ""
			case takesValue && len(args) == 0:
				return o, errors.New(shown + " needs a value")
			case takesValue:
				value, args = args[0], args[1:]
			}
			o.values[key] = append(o.values[key], value)
		}
	}
	return o, nil
}

func findOption(spec, name string) (key string, takesValue bool) {
	for option := range strings.FieldsSeq(spec) {
		option, takesValue := strings.CutSuffix(option, "=")
		if names := strings.Split(option, ","); slices.Contains(names, name) {
			return names[0], takesValue
		}
	}
	return "", false
}

// parseOperands is parse for a tool that needs at least so many operands.
func (t *tool) parseOperands(spec string, least int) (options, error) {
	o, err := t.parse(spec)
	if err == nil && len(o.operands) < least {
		err = errNoOperand
	}
	return o, err
}

// count reads a plain decimal number. GNU's tools accept more, such as "1K".
func (t *tool) count(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, t.unsupported("with the number %q", text)
	}
	return int(n), nil
}
