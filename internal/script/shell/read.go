package shell

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// lineReader takes one byte at a time, and so leaves the rest to the next command.
type lineReader struct {
	*shell
	in        io.Reader
	delimiter byte
}

func (s *shell) newLineReader(command string, flags flagSet) lineReader {
	descriptor := 0
	if flags.has('u') {
		descriptor = int(s.integer(command, flags['u']))
	}
	r := lineReader{s, s.reader(descriptor), '\n'}
	if flags.has('d') {
		r.delimiter = (flags['d'] + "\x00")[0]
	}
	return r
}

func (r lineReader) next() (c byte, ok bool) {
	var one [1]byte
	_, err := io.ReadFull(r.in, one[:])
	r.haltIfEnded()
	if err != nil && !errors.Is(err, io.EOF) {
		r.stop(err)
	}
	return one[0], err == nil
}

// line reads up to the delimiter, or limit characters if that is not negative.
func (r lineReader) line(raw bool, limit int64, pastDelimiter bool) (pieces []piece, complete bool) {
	var text []byte
	for ; limit != 0; limit-- {
		c, ok := r.next()
		escaped := ok && c == '\\' && !raw
		if escaped {
			c, ok = r.next()
		}
		switch {
		case !ok || c == r.delimiter && !escaped && !pastDelimiter:
			return append(pieces, piece{string(text), expanded}), ok
		case c >= 0x80 && limit > 0 && r.isUTF8():
			r.refuse("read -n of text that is not ASCII")
		case c == 0 || escaped && c == '\n':
			limit += truth(limit > 0) // it does not count
		case escaped:
			pieces = append(pieces, piece{string(text), expanded}, piece{string([]byte{c}), quoted})
			text = nil
		default:
			text = append(text, c)
		}
	}
	return append(pieces, piece{string(text), expanded}), true
}

// readLine is "read". A prompt is shown only on a terminal, where it is refused.
func (s *shell) readLine(args []string) int {
	flags, names := s.flags("read", args, "rs", "adnNpu")
	if (flags.has('p') || flags.has('s')) && s.isTerminal(0) {
		s.refuse("read from a terminal")
	}
	limit := int64(-1)
	if flags.has('n') || flags.has('N') {
		limit = s.integer("read", flags['n']+flags['N'])
		if limit < 0 || flags.has('n') == flags.has('N') || flags.has('N') && flags.has('a') {
			s.refuse("this count for read")
		}
	}
	pieces, complete := s.newLineReader("read", flags).line(flags.has('r'), limit, flags.has('N'))
	if flags.has('N') {
		pieces = []piece{{join(pieces), quoted}}
	}
	fields := s.split(pieces)
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = join(f.pieces)
	}
	switch {
	case flags.has('a'):
		s.setList(flags['a'], texts)
		return statusOf(complete)
	case len(names) == 0:
		s.setText("REPLY", join(pieces))
	case len(fields) > len(names): // the last name takes the rest
		if strings.HasSuffix(strings.TrimRight(join(pieces), "\t"), " ") && slices.ContainsFunc(pieces, func(p piece) bool { return p == piece{" ", quoted} }) {
			s.refuse("read of a line that may end in an escaped blank")
		}
		separators := s.separators()
		texts[len(names)-1] = strings.TrimRightFunc(join(pieces)[fields[len(names)-1].offset:], func(c rune) bool {
			return strings.ContainsRune(separators, c) && isBlank(byte(c))
		})
	}
	texts = append(texts, make([]string, len(names))...)
	for i, name := range names {
		s.setText(name, texts[i])
	}
	return statusOf(complete)
}

func (s *shell) mapfile(args []string) int {
	flags, names := s.flags("mapfile", args, "t", "du")
	r := s.newLineReader("mapfile", flags)
	data, err := io.ReadAll(r.in)
	if err != nil {
		s.stop(err)
	}
	delimiter := string([]byte{r.delimiter})
	var lines []string
	for line := range strings.SplitAfterSeq(string(data), delimiter) {
		if line == "" {
			continue
		}
		if flags.has('t') {
			line = strings.TrimSuffix(line, delimiter)
		}
		line, _, _ = strings.Cut(line, "\x00")
		lines = append(lines, line)
	}
	s.setList(append(names, "MAPFILE")[0], lines)
	return 0
}
