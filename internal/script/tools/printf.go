package tools

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// echo and printf are those of bash, not of coreutils.
func echo(t *tool) error {
	args, end, escapes := t.Args, "\n", false
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == ""; args = args[1:] {
		for _, flag := range args[0][1:] {
			if flag == 'n' {
				end = ""
			} else {
				escapes = flag == 'e'
			}
		}
	}
	text := strings.Join(args, " ") + end
	if escapes {
		if err := t.checkEscapes(text); err != nil {
			return err
		}
		text, _ = unescape(text, echoEscapes)
	}
	return t.print(text)
}

// escapeStyle says where an escape stands, which decides what octal looks like.
type escapeStyle int

const (
	formatEscapes   escapeStyle = iota // \NNN
	echoEscapes                        // \0NNN
	argumentEscapes                    // either
)

// unescape reports whether it met \c, which ends all output.
func unescape(text string, style escapeStyle) (plain string, stopped bool) {
	var out []byte
	for {
		before, after, _ := strings.Cut(text, `\`)
		if after == "" {
			return string(out) + text, false
		}
		out, text = append(out, before...), after[1:]
		c := after[0]
		hexDigits := leading(text, "0123456789abcdefABCDEF", map[byte]int{'x': 2, 'u': 4, 'U': 8}[c])
		switch simple := strings.IndexByte(`abeEfnrtv\`, c); {
		case simple >= 0:
			out = append(out, "\a\b\x1b\x1b\f\n\r\t\v\\"[simple])
		case c == 'c' && style != formatEscapes:
			return string(out), true
		case style == formatEscapes && strings.IndexByte(`"'?`, c) >= 0:
			out = append(out, c)
		case c == '0' || '1' <= c && c <= '7' && style != echoEscapes:
			if c != '0' || style == formatEscapes {
				text = after
			}
			digits := leading(text, "01234567", 3)
			n, _ := strconv.ParseUint("0"+digits, 8, 16)
			out, text = append(out, byte(n)), text[len(digits):]
		case hexDigits != "":
			n, _ := strconv.ParseUint(hexDigits, 16, 31)
			if text = text[len(hexDigits):]; c == 'x' {
				out = append(out, byte(n))
			} else {
				out = utf8.AppendRune(out, rune(n))
			}
		default:
			out = append(out, '\\', c)
		}
	}
}

var (
	anyEscape = regexp.MustCompile(`(?s)\\(u[[:xdigit:]]{1,4}|U[[:xdigit:]]{1,8}|x\{|.)`)
)

// areKnown reports whether the escapes in text need nothing that unescape lacks. Beyond
// ASCII, \u depends on the locale.
func areKnown(text string, isUTF8 bool) bool {
	for _, escape := range anyEscape.FindAllString(text, -1) {
		code, err := strconv.ParseUint(escape[2:], 16, 32)
		if escape == `\x{` || err == nil && code >= utf8.RuneSelf && (!isUTF8 || !utf8.ValidRune(rune(code))) {
			return false
		}
	}
	return true
}

// UnescapeC reads the text of $'...'. It reports whether it knew every escape.
func UnescapeC(text string, isUTF8 bool) (plain string, ok bool) {
	plain, _ = unescape(text, formatEscapes)
	plain, _, _ = strings.Cut(plain, "\x00")
	return plain, areKnown(text, isUTF8) && !slices.Contains(anyEscape.FindAllString(text, -1), `\c`)
}

func (t *tool) checkEscapes(text string) error {
	if !areKnown(text, IsUTF8(t.locale("LC_CTYPE"))) {
		return t.unsupported("with these escapes, in this locale,")
	}
	return nil
}

var directiveSyntax = regexp.MustCompile(`^%([-+ 0#]*)(\*|\d{0,6})(?:(\.)(\*|\d{0,6}))?([%sbcdiuoxXfeE])`)

func printf(t *tool) error {
	args := t.Args
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	} else if len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		return t.unsupported("%s", args[0])
	}
	if len(args) == 0 {
		t.trouble = 2
		return errNoOperand
	}
	if err := t.checkEscapes(args[0]); err != nil {
		return err
	}
	f := formatter{tool: t, rest: args[1:]}
	for {
		before := len(f.rest)
		if err := f.format(args[0]); err != nil || f.stopped || len(f.rest) == 0 || len(f.rest) == before {
			return err
		}
	}
}

type formatter struct {
	*tool
	rest    []string
	stopped bool
}

func (f *formatter) next() (arg string) {
	if len(f.rest) > 0 {
		arg, f.rest = f.rest[0], f.rest[1:]
	}
	return arg
}

func (f *formatter) format(format string) error {
	for format != "" && !f.stopped {
		literal, _, _ := strings.Cut(format, "%")
		text, _ := unescape(literal, formatEscapes)
		if format = format[len(literal):]; format != "" {
			m := directiveSyntax.FindStringSubmatch(format)
			if m == nil {
				return f.unsupported("with the directive %q", format[:min(len(format), 4)])
			}
			converted, err := f.convert(m[1], f.size(m[2]), m[3] != "", f.size(m[4]), m[5][0])
			if err != nil {
				return err
			}
			text, format = text+converted, format[len(m[0]):]
		}
		if err := f.print(text); err != nil {
			return err
		}
	}
	return nil
}

func (f *formatter) size(text string) int {
	if text == "*" {
		text = f.next()
	}
	n, _ := strconv.Atoi(text)
	return max(min(n, 1e6), -1e6)
}

func (f *formatter) convert(flags string, width int, precise bool, precision int, verb byte) (string, error) {
	if verb == '%' {
		return "%", nil
	}
	if width < 0 {
		flags, width = flags+"-", -width
	}
	precise = precise && precision >= 0
	layout := "%" + flags + strings.TrimPrefix(strconv.Itoa(width), "0")
	if precise {
		layout += "." + strconv.Itoa(precision)
	}
	arg := f.next()
	switch verb {
	case 'f', 'e', 'E':
		n, err := strconv.ParseFloat(cmp.Or(arg, "0"), 64)
		if err != nil {
			return "", f.unsupported("with the number %q", arg)
		}
		return fmt.Sprintf(layout+string(verb), n), nil
	case 'd', 'i':
		n, err := f.integer(arg)
		return fmt.Sprintf(layout+"d", n), err
	case 'u', 'o', 'x', 'X':
		n, err := f.integer(arg)
		return fmt.Sprintf(layout+strings.Replace(string(verb), "u", "d", 1), uint64(n)), err
	case 'b':
		arg, f.stopped = unescape(arg, argumentEscapes)
	case 'c':
		arg = (arg + "\x00")[:1]
	}
	// Widths count bytes, where fmt would count characters.
	if precise {
		arg = arg[:min(precision, len(arg))]
	}
	padding := strings.Repeat(" ", max(width-len(arg), 0))
	if strings.Contains(flags, "-") {
		return arg + padding, nil
	}
	return padding + arg, nil
}

func (f *formatter) integer(arg string) (int64, error) {
	if len(arg) > 1 && (arg[0] == '\'' || arg[0] == '"') {
		if !isASCII(arg[:2]) {
			return 0, f.unsupported("with the code of a character that is not ASCII")
		}
		return int64(arg[1]), nil
	}
	n, err := strconv.ParseInt(cmp.Or(strings.TrimLeft(arg, " \t"), "0"), 0, 64)
	if err != nil || strings.ContainsAny(arg, "_oO") {
		return 0, f.unsupported("with the number %q", arg)
	}
	return n, nil
}
