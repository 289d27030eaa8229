package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/itchyny/gojq"
)

// jqRun is a run of jq, which gojq evaluates.
type jqRun struct {
	*tool
	options
	order keyOrder
	// raised holds the errors that the filter itself has raised, as JSON.
	raised map[string]bool
	// cancel ends the evaluation, which no "try" can catch.
	cancel context.CancelFunc
	names  []string
	values []any
}

func jq(t *tool) error {
	t.trouble = 2
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	j := &jqRun{tool: t, raised: map[string]bool{}, cancel: cancel}
	err := j.takeVariables()
	if err != nil {
		return err
	}
	j.options, err = t.parse("r,raw-output j,join-output c,compact-output n,null-input s,slurp R,raw-input " +
		"e,exit-status S,sort-keys M,monochrome-output f,from-file tab")
	if err != nil {
		return err
	}
	filter, files := ".", []string(nil)
	if len(j.operands) > 0 {
		filter, files = j.operands[0], j.operands[1:]
	}
	if j.has("f") {
		data, err := os.ReadFile(t.path(filter))
		if err != nil {
			return err
		}
		filter = strings.TrimPrefix(string(data), "\ufeff")
	}
	inputs := &jqInputs{run: j, files: files}
	code, err := j.compileFilter(filter, inputs)
	if err != nil {
		// It may be valid for jq, so a script must not take it for a plain failure.
		return j.refuse("with this filter (%v)", err)
	}
	if j.has("n") {
		return j.evaluate(ctx, code, gojq.NewIter[any](nil))
	}
	return j.evaluate(ctx, code, inputs)
}

// refuse ends the run. The first reason is the one that is reported.
func (j *jqRun) refuse(format string, args ...any) error {
	j.fatal = cmp.Or(j.fatal, j.unsupported(format, args...))
	j.cancel()
	return j.fatal
}

// takeVariables consumes the options that have two values.
func (j *jqRun) takeVariables() error {
	var rest, keys []string
	named := map[string]any{}
	for args := j.Args; len(args) > 0; args = args[1:] {
		if args[0] != "--arg" && args[0] != "--argjson" && args[0] != "--rawfile" {
			rest = append(rest, args[0])
			continue
		}
		if len(args) < 3 {
			return errors.New(args[0] + " needs a name and a value")
		}
		var value any = args[2]
		switch args[0] {
		case "--argjson":
			values, err := j.decodeAll([]byte(args[2]))
			if err != nil || len(values) != 1 {
				return errors.New("invalid JSON text passed to --argjson")
			}
			value = values[0]
		case "--rawfile":
			data, err := os.ReadFile(j.path(args[2]))
			if err != nil {
				return err
			}
			value = string(data)
		}
		if _, taken := named[args[1]]; !taken {
			named[args[1]] = value
			keys = append(keys, args[1])
			j.names = append(j.names, "$"+args[1])
			j.values = append(j.values, value)
		}
		args = args[2:]
	}
	arguments := map[string]any{"positional": []any{}, "named": named}
	j.order.set(named, keys)
	j.order.set(arguments, []string{"positional", "named"})
	j.names = append(j.names, "$ARGS")
	j.values = append(j.values, arguments)
	j.Args = rest
	return nil
}

func (j *jqRun) compileFilter(filter string, inputs gojq.Iter) (*gojq.Code, error) {
	query, err := gojq.Parse(cmp.Or(strings.TrimSpace(filter), "."))
	if err != nil {
		return nil, err
	}
	if err := j.correct(query); err != nil {
		return nil, err
	}
	return gojq.Compile(query, append(j.functions(), gojq.WithVariables(j.names), gojq.WithInputIter(inputs), gojq.WithEnvironLoader(j.Env))...)
}

// errEvaluation is the status for an error in the filter or in the input.
const errEvaluation Exit = 5

// evaluate returns the status for the last input, as jq does.
func (j *jqRun) evaluate(ctx context.Context, code *gojq.Code, inputs gojq.Iter) error {
	var status error
	if j.has("e") {
		status = Exit(4)
	}
	lastResult := status
	for input, ok := inputs.Next(); ok && ctx.Err() == nil; input, ok = inputs.Next() {
		if err, ok := input.(error); ok {
			fmt.Fprintf(j.Stderr, "jq: error: %v\n", err)
			return errEvaluation
		}
		status = lastResult
		results := code.RunWithContext(ctx, input, j.values...)
		for result, ok := results.Next(); ok && ctx.Err() == nil; result, ok = results.Next() {
			if err, ok := result.(error); ok {
				if halt, ok := errors.AsType[*gojq.HaltError](err); ok {
					return j.halt(halt)
				}
				fmt.Fprintf(j.Stderr, "jq: error: %v\n", err)
				status = errEvaluation
				break
			}
			if err := j.emit(result); err != nil {
				return err
			}
			lastResult = nil
			if j.has("e") && (result == nil || result == false) {
				lastResult = Exit(1)
			}
			status = lastResult
		}
	}
	if j.failed { // a file could not be read
		return j.trouble
	}
	return status
}

func (j *jqRun) halt(halt *gojq.HaltError) error {
	if text, ok := halt.Value().(string); ok {
		fmt.Fprint(j.Stderr, text)
	} else if halt.Value() != nil {
		fmt.Fprintf(j.Stderr, "%s\n", j.encode(halt.Value(), "", false))
	}
	if halt.ExitCode() == 0 {
		return nil
	}
	return Exit(halt.ExitCode())
}

func (j *jqRun) emit(result any) error {
	end := "\n"
	indent := "  "
	if j.has("j") {
		end = ""
	}
	if text, ok := result.(string); ok && (j.has("r") || j.has("j")) {
		return j.print(text, end)
	}
	if j.has("c") {
		indent = ""
	} else if j.has("tab") {
		indent = "\t"
	}
	text := j.encode(result, indent, j.has("S"))
	if j.fatal != nil {
		return j.fatal
	}
	return j.print(text, end)
}

// jqInputs reads on first use, since with -n nothing may be read.
type jqInputs struct {
	run     *jqRun
	files   []string
	pending gojq.Iter
}

func (in *jqInputs) Next() (any, bool) {
	if in.pending == nil {
		values, err := in.read()
		if err != nil {
			values = append(values, err)
		}
		in.pending = gojq.NewIter(values...)
	}
	return in.pending.Next()
}

func (in *jqInputs) read() (values []any, err error) {
	j := in.run
	var data bytes.Buffer
	if err := j.eachInput(in.files, func(_ string, file *bufio.Reader) error {
		_, err := io.Copy(&data, file)
		return err
	}); err != nil {
		return nil, err
	}
	switch {
	case j.has("R") && j.has("s"):
		return []any{data.String()}, nil
	case j.has("R"):
		for line := range strings.Lines(data.String()) {
			values = append(values, chomp(line))
		}
		return values, nil
	}
	values, err = j.decodeAll(bytes.TrimPrefix(data.Bytes(), []byte("\ufeff")))
	switch {
	case !j.has("s"):
		return values, err
	case err != nil:
		return nil, err
	}
	return []any{append([]any{}, values...)}, nil
}
