package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// bracket is "[".
func (s *shell) bracket(args []string) int {
	if len(args) == 0 || args[len(args)-1] != "]" {
		s.complain("[: missing ]")
		return 2
	}
	return s.test(args[:len(args)-1])
}

func (s *shell) test(args []string) int {
	t := tester{shell: s}
	holds := t.byCount(args)
	if t.err != nil {
		s.complain("test: %v", t.err)
		return 2
	}
	return statusOf(holds)
}

type tester struct {
	shell *shell
	rest  []string
	err   error
}

func isIntegerComparison(op string) bool {
	return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op)
}

func isComparison(op string) bool {
	return isIntegerComparison(op) || slices.Contains([]string{"=", "==", "!=", "<", ">", "-nt", "-ot", "-ef"}, op)
}

func isUnary(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("abcdefghknoprstuvwxzGLNORS", op[1:])
}

// byCount follows POSIX, where the number of operands decides how they are read.
func (t *tester) byCount(args []string) bool {
	switch n := len(args); {
	case n < 2:
		return n == 1 && args[0] != ""
	case n == 2 && args[0] != "!" && !isUnary(args[0]):
		t.err = fmt.Errorf("%s: unary operator expected", args[0])
		return false
	case n == 3 && isComparison(args[1]):
		return t.compare(args[0], args[1], args[2])
	case n == 3 && args[1] == "-a":
		return args[0] != "" && args[2] != ""
	case n == 3 && args[1] == "-o":
		return args[0] != "" || args[2] != ""
	case n <= 4 && args[0] == "!":
		return !t.byCount(args[1:])
	case n <= 4 && n > 2 && args[0] == "(" && args[n-1] == ")":
		return t.byCount(args[1 : n-1])
	case n == 3:
		t.err = fmt.Errorf("%s: binary operator expected", args[1])
		return false
	}
	t.rest = args
	holds := t.or()
	if len(t.rest) > 0 {
		t.err = errors.New("too many arguments")
	}
	return holds
}

func (t *tester) skip(token string) bool {
	if len(t.rest) == 0 || t.rest[0] != token {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

func (t *tester) or() bool {
	holds := t.and()
	for t.skip("-o") {
		holds = t.and() || holds
	}
	return holds
}

func (t *tester) and() bool {
	holds := t.term()
	for t.skip("-a") {
		holds = t.term() && holds
	}
	return holds
}

func (t *tester) term() bool {
	switch args := t.rest; {
	case len(args) == 0:
		t.err = errors.New("argument expected")
		return false
	case t.skip("!"):
		return !t.term()
	case t.skip("("):
		holds := t.or()
		if !t.skip(")") {
			t.err = errors.New(") expected")
		}
		return holds
	case len(args) > 2 && isComparison(args[1]):
		t.rest = args[3:]
		return t.compare(args[0], args[1], args[2])
	case len(args) > 1 && isUnary(args[0]):
		t.rest = args[2:]
		return t.shell.unaryTest(args[0], args[1])
	default:
		t.rest = args[1:]
		return args[0] != ""
	}
}

func (t *tester) compare(a, op, b string) bool {
	switch {
	case isIntegerComparison(op):
		return isOrdered(op, cmp.Compare(t.integer(a), t.integer(b)))
	case op[0] == '-':
		return t.shell.compareFiles(a, op, b)
	}
	return isOrdered(op, strings.Compare(a, b))
}

// isOrdered applies an operator to the result of a comparison.
func isOrdered(op string, order int) bool {
	switch op {
	case "=", "==", "-eq":
		return order == 0
	case "!=", "-ne":
		return order != 0
	case "<", "-lt":
		return order < 0
	case ">", "-gt":
		return order > 0
	case "-le":
		return order <= 0
	}
	return order >= 0
}

func (t *tester) integer(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		t.err = fmt.Errorf("%s: integer expression expected", text)
	}
	return n
}
