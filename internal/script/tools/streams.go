package tools

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// copyOut hides the buffer's ReadFrom from io.Copy, since each read of the input
// flushes that buffer.
func (t *tool) copyOut(in io.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{t.out}, struct{ io.Reader }{in})
	if t.out.Flush() != nil {
		return ErrBrokenPipe
	}
	return err
}

func cat(t *tool) error {
	o, err := t.parse("u")
	if err != nil {
		return err
	}
	return t.eachInput(o.operands, func(_ string, in *bufio.Reader) error { return t.copyOut(in) })
}

func tee(t *tool) error {
	o, err := t.parse("a,append")
	if err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if o.has("a") {
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	var copies []io.Writer
	for _, name := range o.operands {
		switch name {
		case "/dev/stderr", "/dev/fd/2":
			copies = append(copies, t.Stderr)
		case "/dev/stdout", "/dev/fd/1":
			copies = append(copies, t.Stdout)
		default:
			file, err := os.OpenFile(t.path(name), flags, 0o666)
			if t.warn(err); err == nil {
				defer func() { t.warn(file.Close()) }()
				copies = append(copies, file)
			}
		}
	}
	return t.copyOut(io.TeeReader(input{t, t.Stdin}, io.MultiWriter(copies...)))
}

// portion is the part of its input that head or tail is asked for.
type portion struct {
	sign  byte
	n     int
	bytes bool
}

func (t *tool) eachPortion(cut func(p portion, in *bufio.Reader) error) error {
	if len(t.Args) > 0 && len(t.Args[0]) > 1 && t.Args[0][0] == '-' && strings.Trim(t.Args[0][1:], "0123456789") == "" {
		t.Args = slices.Concat([]string{"-n", t.Args[0][1:]}, t.Args[1:])
	}
	o, err := t.parse("n,lines= c,bytes= q,quiet,silent")
	if err != nil {
		return err
	}
	if o.has("c") && o.has("n") || len(o.operands) > 0 && strings.HasPrefix(o.operands[0], "+") {
		return t.unsupported("%s", strings.Join(t.Args, " "))
	}
	p := portion{bytes: o.has("c")}
	text := o.value("c", o.value("n", "10"))
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		p.sign, text = text[0], text[1:]
	}
	if p.n, err = t.count(text); err != nil {
		return err
	}
	gap := ""
	return t.eachInput(o.operands, func(name string, in *bufio.Reader) error {
		if len(o.operands) > 1 && !o.has("q") {
			if name == "-" {
				name = "standard input"
			}
			fmt.Fprintf(t.out, "%s==> %s <==\n", gap, name)
			gap = "\n"
		}
		return cut(p, in)
	})
}

// split reads everything, and cuts it at the index that at gives for the number
// of lines or bytes.
func (p portion) split(in io.Reader, at func(total int) int) (before, after string, err error) {
	data, err := io.ReadAll(in)
	text := string(data)
	if p.bytes {
		i := min(max(at(len(text)), 0), len(text))
		return text[:i], text[i:], err
	}
	lines := slices.Collect(strings.Lines(text))
	i := min(max(at(len(lines)), 0), len(lines))
	return strings.Join(lines[:i], ""), strings.Join(lines[i:], ""), err
}

func head(t *tool) error {
	return t.eachPortion(func(p portion, in *bufio.Reader) error {
		switch {
		case p.sign == '-':
			before, _, err := p.split(in, func(total int) int { return total - p.n })
			return errors.Join(err, t.print(before))
		case p.bytes || p.n == 0:
			return t.copyOut(io.LimitReader(in, int64(p.n)))
		}
		return eachLine(in, func(line string) error {
			err := t.print(line)
			if p.n--; p.n == 0 && err == nil {
				return errEnough
			}
			return err
		})
	})
}

func tail(t *tool) error {
	return t.eachPortion(func(p portion, in *bufio.Reader) error {
		_, after, err := p.split(in, func(total int) int {
			if p.sign == '+' {
				return p.n - 1
			}
			return total - p.n
		})
		return errors.Join(err, t.print(after))
	})
}

func wc(t *tool) error {
	o, err := t.parse("l,lines w,words c,bytes m,chars")
	if err != nil {
		return err
	}
	columns := slices.DeleteFunc([]string{"l", "w", "m", "c"}, func(c string) bool { return !o.has(c) })
	if len(columns) == 0 {
		columns = []string{"l", "w", "c"}
	}
	width := 1
	if len(columns) > 1 || len(o.operands) > 1 {
		width = t.countWidth(o.operands)
	}
	row := func(counts map[string]int, name string) error {
		var cells []string
		for _, column := range columns {
			cells = append(cells, fmt.Sprintf("%*d", width, counts[column]))
		}
		if len(o.operands) > 0 {
			cells = append(cells, name)
		}
		return t.print(strings.Join(cells, " "), "\n")
	}
	total := map[string]int{}
	err = t.eachInput(o.operands, func(name string, in *bufio.Reader) error {
		counts := map[string]int{}
		err := eachLine(in, func(line string) error {
			words := len(strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }))
			characters := len(line)
			if IsUTF8(t.locale("LC_CTYPE")) {
				characters = utf8.RuneCountInString(line)
			}
			for column, n := range map[string]int{"l": len(line) - len(chomp(line)), "w": words, "m": characters, "c": len(line)} {
				counts[column] += n
				total[column] += n
			}
			return nil
		})
		return errors.Join(err, row(counts, name))
	})
	if err != nil || len(o.operands) < 2 {
		return err
	}
	return row(total, "total")
}

// countWidth is the number of digits in the inputs' total size, and at least
// seven if one is a stream.
func (t *tool) countWidth(names []string) int {
	if len(names) == 0 {
		names = []string{"-"}
	}
	size, least := int64(0), 1
	for _, name := range names {
		info, err := os.Stat(t.path(name))
		if file, ok := t.Stdin.(*os.File); name == "-" && ok {
			info, err = file.Stat()
		}
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		} else if err == nil || name == "-" {
			least = 7
		}
	}
	return max(least, len(strconv.FormatInt(size, 10)))
}

func base64Tool(t *tool) error {
	o, err := t.parse("d,decode w,wrap=")
	if err != nil {
		return err
	}
	wrap, err := t.count(o.value("w", "76"))
	if err != nil {
		return err
	}
	if len(o.operands) > 1 {
		return errors.New("extra operand " + o.operands[1])
	}
	return t.eachInput(o.operands, func(_ string, in *bufio.Reader) error {
		data, err := io.ReadAll(in)
		if err != nil {
			return err
		}
		if o.has("d") {
			return t.decodeBase64(bytes.ReplaceAll(data, []byte("\n"), nil))
		}
		text := base64.StdEncoding.EncodeToString(data)
		for ; wrap > 0 && text != ""; text = text[min(wrap, len(text)):] {
			fmt.Fprintln(t.out, text[:min(wrap, len(text))])
		}
		return t.print(text)
	})
}

// decodeBase64 goes group by group, since padding may stand in the middle, and
// prints what it can of bad input, as scripts that read tokens rely on.
func (t *tool) decodeBase64(data []byte) error {
	for group := range slices.Chunk(data, 4) {
		decoded, err := base64.StdEncoding.DecodeString(string(group))
		if err != nil {
			decoded, _ = base64.RawStdEncoding.DecodeString(string(bytes.TrimRight(group, "=")))
		}
		if printErr := t.print(string(decoded)); printErr != nil {
			return printErr
		}
		if err != nil {
			return errors.New("invalid input")
		}
	}
	return nil
}

func checksum(t *tool) error {
	o, err := t.parse("")
	if err != nil {
		return err
	}
	newHash := map[string]func() hash.Hash{"md5sum": md5.New, "sha1sum": sha1.New, "sha256sum": sha256.New, "sha512sum": sha512.New}[t.name]
	return t.eachInput(o.operands, func(name string, in *bufio.Reader) error {
		sum := newHash()
		if _, err := io.Copy(sum, in); err != nil {
			return err
		}
		return t.print(hex.EncodeToString(sum.Sum(nil)), "  ", name, "\n")
	})
}
