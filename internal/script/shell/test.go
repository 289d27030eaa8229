package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// test is the command of that name, and "[". The interpreter's own takes an
// operand such as "-n" for an operator, and anything but a number for zero.
func test(ctx context.Context, hc interp.HandlerContext, args []string) error {
	t := tester{builtin: func(args ...string) bool { return hc.Builtin(ctx, append([]string{"test"}, args...)) == nil }}
	operands := args[1:]
	if args[0] == "[" {
		if len(operands) == 0 || operands[len(operands)-1] != "]" {
			fmt.Fprintln(hc.Stderr, "[: missing ]")
			return interp.ExitStatus(2)
		}
		operands = operands[:len(operands)-1]
	}
	holds := t.byCount(operands)
	switch {
	case t.err != nil:
		fmt.Fprintf(hc.Stderr, "%s: %v\n", args[0], t.err)
		return interp.ExitStatus(2)
	case !holds:
		return interp.ExitStatus(1)
	}
	return nil
}

type tester struct {
	builtin func(args ...string) bool
	rest    []string
	err     error
}

func isIntegerComparison(op string) bool {
	return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op)
}

func isComparison(op string) bool {
	return isIntegerComparison(op) || slices.Contains([]string{"=", "==", "!=", "<", ">", "-nt", "-ot", "-ef"}, op)
}

func isFileTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("bcdefghkprsuwxGLNOS", op[1:])
}

func isUnary(op string) bool {
	return isFileTest(op) || slices.Contains([]string{"-n", "-z", "-t", "-v"}, op)
}

// byCount follows POSIX, where the number of operands decides how they are read.
func (t *tester) byCount(args []string) bool {
	switch n := len(args); {
	case n < 2:
		return n == 1 && args[0] != ""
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
		if t.rest = args[2:]; args[0] == "-n" || args[0] == "-z" {
			return args[1] == "" == (args[0] == "-z")
		}
		return t.builtin(args[0], tools.MapTemp(args[1]))
	default:
		t.rest = args[1:]
		return args[0] != ""
	}
}

func (t *tester) compare(a, op, b string) bool {
	order := strings.Compare(a, b)
	if isIntegerComparison(op) {
		order = cmp.Compare(t.integer(a), t.integer(b))
	}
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
	case "-ge":
		return order >= 0
	}
	return t.builtin(tools.MapTemp(a), op, tools.MapTemp(b))
}

func (t *tester) integer(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		t.err = fmt.Errorf("%s: integer expression expected", text)
	}
	return n
}
