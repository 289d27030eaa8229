package tools

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

func cut(t *tool) error {
	o, err := t.parse("d,delimiter= f,fields= c,b,characters,bytes= s,only-delimited")
	if err != nil {
		return err
	}
	delimiter := o.value("d", "\t")
	switch {
	case o.has("f") == o.has("c"), o.has("c") && (o.has("d") || o.has("s")):
		return errors.New("give one list, of fields or of characters")
	case len(delimiter) > 1:
		return errors.New("the delimiter must be a single character")
	case delimiter == "" || delimiter == "\n":
		return t.unsupported("-d %q", delimiter)
	}
	wanted, err := t.positions(o.value("f", o.value("c", "")))
	if err != nil {
		return err
	}
	return t.eachInput(o.operands, func(_ string, in *bufio.Reader) error {
		return eachLine(in, func(line string) error {
			line = chomp(line)
			switch {
			case o.has("c"):
				return t.print(string(pick([]byte(line), wanted)), "\n")
			case strings.Contains(line, delimiter):
				return t.print(strings.Join(pick(strings.Split(line, delimiter), wanted), delimiter), "\n")
			case o.has("s"):
				return nil
			}
			return t.print(line, "\n")
		})
	})
}

// span is an inclusive range of positions, counted from one.
type span struct{ from, to int }

func (t *tool) positions(list string) ([]span, error) {
	var spans []span
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, err := t.count(cmp.Or(first, "1"))
		to, toErr := t.count(cmp.Or(last, fmt.Sprint(math.MaxInt32)))
		if err := cmp.Or(err, toErr); err != nil {
			return nil, err
		}
		if from < 1 || to < from || first+last == "" {
			return nil, fmt.Errorf("invalid range %q", item)
		}
		spans = append(spans, span{from, to})
	}
	return spans, nil
}

func pick[T any](items []T, spans []span) (picked []T) {
	for i, item := range items {
		if slices.ContainsFunc(spans, func(s span) bool { return s.from <= i+1 && i+1 <= s.to }) {
			picked = append(picked, item)
		}
	}
	return picked
}

func (t *tool) readLines(names []string) (lines []string, err error) {
	err = t.eachInput(names, func(_ string, in *bufio.Reader) error {
		return eachLine(in, func(line string) error {
			lines = append(lines, chomp(line))
			return nil
		})
	})
	return lines, err
}

func uniq(t *tool) error {
	o, err := t.parse("c,count d,repeated u,unique")
	if err != nil {
		return err
	}
	if len(o.operands) > 1 {
		return t.unsupported("with an output file")
	}
	lines, err := t.readLines(o.operands)
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n] == lines[0] {
			n++
		}
		if n > 1 && !o.has("u") || n == 1 && !o.has("d") {
			if o.has("c") {
				fmt.Fprintf(t.out, "%7d ", n)
			}
			fmt.Fprintln(t.out, lines[0])
		}
		lines = lines[n:]
	}
	return err
}

var (
	sortKeySyntax = regexp.MustCompile(`^([1-9]\d*)([nrf]*)(?:,([1-9]\d*)([nrf]*))?$`)
	leadingNumber = regexp.MustCompile(`^[ \t]*(-?(?:\d+\.?\d*|\.\d+))`)
	blankField    = regexp.MustCompile(`[ \t]*[^ \t]+|[ \t]+`)
)

// sortKey is a range of fields, and the letters that say how it compares.
type sortKey struct {
	span
	flags string
}

func sortTool(t *tool) error {
	t.trouble = 2
	o, err := t.parse("n,numeric-sort r,reverse f,ignore-case u,unique s,stable k,key= t,field-separator=")
	if err != nil {
		return err
	}
	keys, err := t.sortKeys(o)
	if err != nil {
		return err
	}
	lines, err := t.readLines(o.operands)
	if err != nil || t.failed {
		return err
	}
	byKeys := func(a, b string) int {
		for _, key := range keys {
			if order := key.compare(a, b, o.value("t", "")); order != 0 {
				return order
			}
		}
		return 0
	}
	slices.SortStableFunc(lines, func(a, b string) int {
		order := byKeys(a, b)
		switch {
		case order != 0 || o.has("u") || o.has("s"):
			return order
		case o.has("r"):
			return strings.Compare(b, a)
		}
		return strings.Compare(a, b)
	})
	if err := t.checkSorted(lines, keys, o.value("t", "")); err != nil {
		return err
	}
	for i, line := range lines {
		if i == 0 || !o.has("u") || byKeys(lines[i-1], line) != 0 {
			fmt.Fprintln(t.out, line)
		}
	}
	return nil
}

// checkSorted checks the texts that have decided the order of each two neighbours.
func (t *tool) checkSorted(lines []string, keys []sortKey, separator string) error {
	for i := 1; i < len(lines); i++ {
		pair := lines[i-1 : i+1]
		at := slices.IndexFunc(keys, func(key sortKey) bool { return key.compare(lines[i-1], lines[i], separator) != 0 })
		if at >= 0 && strings.Contains(keys[at].flags, "n") {
			continue
		}
		if at >= 0 {
			pair = []string{keys[at].of(pair[0], separator), keys[at].of(pair[1], separator)}
		}
		if err := t.checkOrder(pair); err != nil {
			return err
		}
	}
	return nil
}

func (t *tool) sortKeys(o options) ([]sortKey, error) {
	if o.has("t") && len(o.value("t", "")) != 1 {
		return nil, t.unsupported("-t %q", o.value("t", ""))
	}
	global := strings.Join(slices.DeleteFunc([]string{"n", "r", "f"}, func(f string) bool { return !o.has(f) }), "")
	if !o.has("k") {
		return []sortKey{{span{1, math.MaxInt32}, global}}, nil
	}
	var keys []sortKey
	for _, text := range o.values["k"] {
		m := sortKeySyntax.FindStringSubmatch(text)
		if m == nil {
			return nil, t.unsupported("-k %s", text)
		}
		spans, err := t.positions(m[1] + "-" + m[3])
		if err != nil {
			return nil, t.unsupported("-k %s", text)
		}
		keys = append(keys, sortKey{spans[0], cmp.Or(m[2]+m[4], global)})
	}
	return keys, nil
}

func (k sortKey) compare(a, b, separator string) int {
	a, b = k.of(a, separator), k.of(b, separator)
	if strings.Contains(k.flags, "r") {
		a, b = b, a
	}
	switch {
	case strings.Contains(k.flags, "n"):
		return numberAtStart(a).Cmp(numberAtStart(b))
	case strings.Contains(k.flags, "f"):
		return strings.Compare(upperASCII(a), upperASCII(b))
	}
	return strings.Compare(a, b)
}

func (k sortKey) of(line, separator string) string {
	switch {
	case k.span == span{1, math.MaxInt32}:
		return line
	case separator == "":
		return strings.Join(pick(blankField.FindAllString(line, -1), []span{k.span}), "")
	}
	return strings.Join(pick(strings.Split(line, separator), []span{k.span}), separator)
}

func numberAtStart(text string) *big.Rat {
	number := new(big.Rat)
	if m := leadingNumber.FindStringSubmatch(text); m != nil {
		number.SetString(m[1])
	}
	return number
}

func upperASCII(text string) string {
	upper := []byte(text)
	for i, c := range upper {
		if 'a' <= c && c <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}
	return string(upper)
}
