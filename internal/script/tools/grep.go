package tools

import (
	"bufio"
	"regexp"
	"strconv"
	"strings"
)

func grep(t *tool) error {
	t.trouble = 2
	o, err := t.parse("E,extended-regexp F,fixed-strings e,regexp= i,ignore-case v,invert-match w,word-regexp " +
		"x,line-regexp c,count l,files-with-matches o,only-matching q,quiet,silent n,line-number " +
		"h,no-filename H,with-filename m,max-count= a,text s,no-messages")
	if err != nil {
		return err
	}
	patterns := o.values["e"]
	if !o.has("e") {
		if len(o.operands) == 0 {
			return errNoOperand
		}
		patterns, o.operands = o.operands[:1], o.operands[1:]
	}
	s := search{tool: t, options: o, limit: -1}
	if s.re, err = s.matcher(patterns); err != nil {
		return err
	}
	if o.has("m") {
		if s.limit, err = t.count(o.value("m", "")); err != nil {
			return err
		}
	}
	if o.has("s") {
		t.Stderr = new(strings.Builder)
	}
	switch err := t.eachInput(o.operands, s.file); {
	case err != nil:
		return err
	case s.found && o.has("q"):
		t.failed = false
	case !s.found && !t.failed:
		return Exit(1)
	}
	return nil
}

type search struct {
	*tool
	options
	re    *regexp.Regexp
	limit int
	found bool
}

func (s *search) matcher(patterns []string) (*regexp.Regexp, error) {
	var choices []string
	for pattern := range strings.SplitSeq(strings.Join(patterns, "\n"), "\n") {
		translated := regexp.QuoteMeta(pattern)
		if !s.has("F") && s.name != "fgrep" {
			var err error
			if translated, err = s.goPattern(pattern, s.has("E") || s.name == "egrep"); err != nil {
				return nil, err
			}
		}
		choices = append(choices, translated)
	}
	pattern := "(?:" + strings.Join(choices, "|") + ")"
	switch {
	case s.has("x"):
		pattern = "^" + pattern + "$"
	case s.has("w") && s.has("o"):
		return nil, s.unsupported("-w with -o")
	case s.has("w"):
		pattern = `(?:^|\W)` + pattern + `(?:\W|$)`
	}
	return s.compile(pattern, s.has("i"))
}

func (s *search) file(name string, in *bufio.Reader) error {
	if s.limit == 0 || s.found && s.has("q") {
		return nil
	}
	if name == "-" {
		name = "(standard input)"
	}
	label := ""
	if s.has("H") || len(s.operands) > 1 && !s.has("h") {
		label = name + ":"
	}
	number, matches := 0, 0
	err := eachLine(in, func(line string) error {
		if strings.Contains(line, "\x00") && !s.has("a") {
			return s.unsupported("on binary data without -a")
		}
		number++
		if line = chomp(line); s.re.MatchString(line) == s.has("v") {
			return nil
		}
		matches++
		s.found = true
		if s.has("q") || s.has("l") {
			return errEnough
		}
		if err := s.show(label, number, line); err != nil || matches != s.limit {
			return err
		}
		return errEnough
	})
	switch {
	case err != nil || s.has("q"):
		return err
	case s.has("l") && matches > 0:
		return s.print(name, "\n")
	case s.has("c") && !s.has("l"):
		return s.print(label, strconv.Itoa(matches), "\n")
	}
	return nil
}

func (s *search) show(label string, number int, line string) error {
	if s.has("n") {
		label += strconv.Itoa(number) + ":"
	}
	switch {
	case s.has("c"):
		return nil
	case !s.has("o"):
		return s.print(label, line, "\n")
	}
	for _, match := range s.re.FindAllString(line, -1) {
		if match == "" {
			continue
		}
		if err := s.print(label, match, "\n"); err != nil {
			return err
		}
	}
	return nil
}
