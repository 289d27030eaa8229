package tools

import (
	"bufio"
	"bytes"
	"cmp"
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
	order  keyOrder
	names  []string
	values []any
}

func jq(t *tool) error {
	t.trouble = 2
	j := &jqRun{tool: t, order: keyOrder{}}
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
		return t.unsupported("with this filter (%v)", err)
	}
	if j.has("n") {
		return j.evaluate(code, gojq.NewIter[any](nil))
	}
	return j.evaluate(code, inputs)
}

// takeVariables consumes the options that have two values.
func (j *jqRun) takeVariables() error {
	var rest []string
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
			values, err := j.order.decodeAll([]byte(args[2]))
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
			j.names, j.values = append(j.names, "$"+args[1]), append(j.values, value)
		}
		args = args[2:]
	}
	j.names, j.values = append(j.names, "$ARGS"), append(j.values, map[string]any{"named": named, "positional": []any{}})
	j.Args = rest
	return nil
}

func (j *jqRun) compileFilter(filter string, inputs gojq.Iter) (*gojq.Code, error) {
	query, err := gojq.Parse(cmp.Or(strings.TrimSpace(filter), "."))
	if err != nil {
		return nil, err
	}
	options, err := j.order.honour(query)
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query, append(options, gojq.WithVariables(j.names), gojq.WithInputIter(inputs), gojq.WithEnvironLoader(j.Env))...)
}

func (j *jqRun) evaluate(code *gojq.Code, inputs gojq.Iter) error {
	var status error
	if j.has("e") {
		status = Exit(4)
	}
	for input, ok := inputs.Next(); ok; input, ok = inputs.Next() {
		if err, ok := input.(error); ok {
			return err
		}
		results := code.RunWithContext(j.ctx, input, j.values...)
		for result, ok := results.Next(); ok; result, ok = results.Next() {
			if err, ok := result.(error); ok {
				if halt, ok := errors.AsType[*gojq.HaltError](err); ok {
					return j.halt(halt)
				}
				if strings.Contains(err.Error(), "regular expression") {
					return j.unsupported("with this pattern (%v)", err)
				}
				fmt.Fprintf(j.Stderr, "jq: error: %v\n", err)
				status = Exit(5)
				break
			}
			if err := j.emit(result); err != nil {
				return err
			}
			if j.has("e") {
				if status = nil; result == nil || result == false {
					status = Exit(1)
				}
			}
		}
	}
	return status
}

func (j *jqRun) halt(halt *gojq.HaltError) error {
	if text, ok := halt.Value().(string); ok {
		fmt.Fprint(j.Stderr, text)
	} else if halt.Value() != nil {
		fmt.Fprintf(j.Stderr, "%s\n", j.order.encode(halt.Value(), ""))
	}
	if halt.ExitCode() == 0 {
		return nil
	}
	return Exit(halt.ExitCode())
}

func (j *jqRun) emit(result any) error {
	end, indent, order := "\n", "  ", j.order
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
	if j.has("S") {
		order = nil
	}
	return j.print(order.encode(result, indent), end)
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
	values, err = j.order.decodeAll(bytes.TrimPrefix(data.Bytes(), []byte("\ufeff")))
	switch {
	case !j.has("s"):
		return values, err
	case err != nil:
		return nil, err
	}
	return []any{append([]any{}, values...)}, nil
}
