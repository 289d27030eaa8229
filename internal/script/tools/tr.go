package tools

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var (
	classSyntax  = regexp.MustCompile(`^\[:(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit):\]`)
	repeatSyntax = regexp.MustCompile(`^\[(:\w+:|=.+=|\\?.\*\d*)\]`)
)

func tr(t *tool) error {
	o, err := t.parseOperands("+c,C,complement d,delete s,squeeze-repeats", 1)
	if err != nil {
		return err
	}
	var sets [][]byte
	for _, operand := range o.operands {
		set, err := t.byteSet(operand)
		if err != nil {
			return err
		}
		sets = append(sets, set)
	}
	if two := len(sets) == 2; len(sets) > 2 || o.has("d") && two != o.has("s") || !two && !o.has("d") && !o.has("s") {
		return errors.New("wrong number of sets")
	}
	if o.has("c") {
		listed := sets[0]
		sets[0] = bytesWhere(func(c byte) bool { return bytes.IndexByte(listed, c) < 0 })
	}
	var (
		becomes           = bytesWhere(func(byte) bool { return true })
		deleted, squeezed [256]bool
		last              = sets[len(sets)-1]
	)
	for i, c := range sets[0] {
		switch {
		case o.has("d"):
			deleted[c] = true
		case len(last) == 0:
			return errors.New("the second set must not be empty")
		default:
			becomes[c] = last[min(i, len(last)-1)]
		}
	}
	for _, c := range last {
		squeezed[c] = o.has("s")
	}
	return t.eachInput(nil, func(_ string, in *bufio.Reader) error {
		for previous := -1; ; {
			c, err := in.ReadByte()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if to := becomes[c]; !deleted[c] && (!squeezed[to] || int(to) != previous) {
				_ = t.out.WriteByte(to) // the next read reports a failure
				previous = int(to)
			}
		}
	})
}

func bytesWhere(keep func(byte) bool) (set []byte) {
	for c := range 256 {
		if keep(byte(c)) {
			set = append(set, byte(c))
		}
	}
	return set
}

func (t *tool) byteSet(text string) (set []byte, err error) {
	for text != "" {
		if class := classSyntax.FindString(text); class != "" {
			member := regexp.MustCompile("[" + class + "]")
			set = append(set, bytesWhere(func(c byte) bool { return member.Match([]byte{c}) })...)
			text = text[len(class):]
			continue
		}
		if construct := repeatSyntax.FindString(text); construct != "" {
			return nil, t.unsupported("with %s", construct)
		}
		var from, to byte
		from, text = setByte(text)
		if to = from; len(text) > 1 && text[0] == '-' {
			if to, text = setByte(text[1:]); to < from {
				return nil, errors.New("a range is in reverse order")
			}
		}
		set = append(set, bytesWhere(func(c byte) bool { return from <= c && c <= to })...)
	}
	return set, nil
}

func setByte(text string) (c byte, rest string) {
	if text[0] != '\\' || len(text) == 1 {
		return text[0], text[1:]
	}
	if digits := leading(text[1:], "01234567", 3); digits != "" {
		n, _ := strconv.ParseUint(digits, 8, 16)
		return byte(n), text[1+len(digits):]
	}
	if i := strings.IndexByte("abfnrtv", text[1]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i], text[2:]
	}
	return text[1], text[2:]
}

// leading returns up to limit bytes from the start of text that are in set.
func leading(text, set string, limit int) string {
	return text[:min(limit, len(text)-len(strings.TrimLeft(text, set)))]
}
