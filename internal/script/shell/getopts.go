package shell

import (
	"context"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/interp"
)

// getopts replaces the interpreter's, which mishandles "--" and a missing value.
func getopts(ctx context.Context, hc interp.HandlerContext, spec, name string, args []string) error {
	// The place within a word such as -abc counts only while OPTIND is unchanged.
	index, offset, placeIndex := 1, 1, 0
	_, _ = fmt.Sscan(hc.Env.Get("OPTIND").String(), &index)
	if _, _ = fmt.Sscan(hc.Env.Get(private+"getopts").String(), &placeIndex, &offset); placeIndex != index {
		offset = 1
	}
	index = max(index, 1)
	finish := func(option, value string, status int) error {
		text := fmt.Sprintf("%s=%s OPTIND=%d %sgetopts='%[3]d %[5]d'; %s", name, quote(option), index, private, offset, value)
		if err := hc.Builtin(ctx, []string{"eval", text}); err != nil {
			return err
		}
		return exitStatus(status)
	}
	const noValue = "unset OPTARG"
	if index > len(args) || len(args[index-1]) <= offset || args[index-1][0] != '-' {
		return finish("?", noValue, 1)
	}
	current := args[index-1]
	if current == "--" {
		index++
		return finish("?", noValue, 1)
	}
	option, rest := current[offset:offset+1], current[offset+1:]
	takesValue := option != ":" && strings.Contains(spec, option+":")
	if offset++; rest == "" || takesValue {
		index, offset = index+1, 1
	}
	complain := func(silentOption, problem string) error {
		if strings.HasPrefix(spec, ":") {
			return finish(silentOption, "OPTARG="+quote(option), 0)
		}
		fmt.Fprintf(hc.Stderr, "%s -- %s\n", problem, option)
		return finish("?", noValue, 0)
	}
	switch {
	case option == ":" || !strings.Contains(spec, option):
		return complain("?", "illegal option")
	case !takesValue:
		return finish(option, noValue, 0)
	case rest == "" && index > len(args):
		return complain(":", "option requires an argument")
	case rest == "":
		rest, index = args[index-1], index+1
	}
	return finish(option, "OPTARG="+quote(rest), 0)
}
