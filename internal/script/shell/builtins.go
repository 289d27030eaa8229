package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

// call sees every command before it runs, and corrects or refuses built-in ones.
func (s *shell) call(ctx context.Context, args []string) ([]string, error) {
	if s.splitsFields.Load() {
		args = withoutFiller(args)
	}
	if _, defined := s.functions.Load(args[0]); defined {
		return args, nil
	}
	hc := interp.HandlerCtx(ctx)
	adapted, err := s.adapt(hc, args)
	if err != nil {
		return nil, s.stop(s.where(hc.Pos), err)
	}
	return adapted, nil
}

func (s *shell) adapt(hc interp.HandlerContext, args []string) ([]string, error) {
	switch args[0] {
	case "echo", "printf":
		return append([]string{private + "print"}, args...), nil
	case "command", "builtin":
		return s.adaptCommand(hc, args)
	case "type":
		return append([]string{private + "find"}, args...), checkFlags(args, "pPt", "")
	case "hash":
		return append([]string{private + "find"}, args...), checkFlags(args, "r", "")
	case "eval":
		text, err := s.prepareText(strings.Join(args[1:], " "), "eval", private+"source0")
		return []string{"eval", text}, err
	case "source", ".":
		return s.adaptSource(hc, args)
	case "set":
		return adaptSet(args)
	case "shopt":
		return s.adaptShopt(args)
	case "trap":
		return s.adaptTrap(args)
	case "test", "[":
		return append([]string{private + "test"}, args...), nil
	case "cd", "pushd":
		return adaptChangeDir(args)
	case "exit":
		if s.inErrTrap.Load() {
			s.exitFromTrap(append(args, strconv.Itoa(hc.LastExitStatus))[1])
		}
	case "return":
		if s.inErrTrap.Load() {
			return nil, unsupported("return in an ERR trap")
		}
		if len(args) == 1 { // it would return zero
			return []string{"return", strconv.Itoa(hc.LastExitStatus)}, nil
		}
	case "exec":
		if len(args) > 1 {
			s.exitTrap.Store(nil)
		}
		return args, checkFlags(args, "", "")
	case "read":
		return s.names.inArguments(args), checkFlags(args, "sra", "pdnN")
	case "mapfile", "readarray":
		return s.names.inArguments(args), checkFlags(args, "t", "d")
	case "unset":
		if slices.Contains(args, "-f") {
			for _, name := range args[1:] {
				s.functions.Delete(name)
			}
		}
		return s.names.inArguments(args), checkFlags(args, "vfn", "")
	case "getopts":
		if len(args) < 3 || !syntax.ValidName(args[2]) {
			return nil, unsupported("this use of getopts")
		}
		return slices.Concat([]string{private + "getopts", args[1], s.names.of(args[2])}, args[3:]), nil
	case "wait":
		return args, checkFlags(args, "", "")
	case "umask":
		if len(args) > 1 { // it would not reach the programs that the script starts
			return nil, unsupported("setting the umask")
		}
	case "kill":
		if last := args[len(args)-1]; !strings.HasPrefix(last, "%") && !strings.HasPrefix(last, "g") {
			return nil, unsupported("kill, other than of the script's own jobs,")
		}
	case "bg", "bind", "caller", "compgen", "complete", "compopt", "declare", "disown", "enable", "export", "fc", "fg",
		"history", "let", "local", "logout", "newgrp", "readonly", "suspend", "times", "typeset", "ulimit":
		// The declarations arrive here only when quoted or computed.
		return nil, unsupported("%s", args[0])
	}
	return args, nil
}

// checkFlags refuses any flag that is neither plain nor one that takes a value.
func checkFlags(args []string, plain, valued string) error {
	for i := 1; i < len(args) && len(args[i]) > 1 && args[i][0] == '-' && args[i] != "--"; i++ {
		switch rest := strings.TrimLeft(args[i][1:], plain); {
		case rest == "":
		case !strings.Contains(valued, rest[:1]):
			return unsupported("%s -%s", args[0], rest[:1])
		case len(rest) == 1:
			i++
		}
	}
	return nil
}

func (s *shell) adaptCommand(hc interp.HandlerContext, args []string) ([]string, error) {
	if len(args) < 2 {
		return args, nil
	}
	if args[1] == "-v" {
		return append([]string{private + "find"}, args...), nil
	}
	if err := checkFlags(args, "", ""); err != nil {
		return nil, err
	}
	inner, err := s.adapt(hc, args[1:])
	return append([]string{"command"}, inner...), err
}

// adaptSource cleans and prepares the file, and has open serve the result.
func (s *shell) adaptSource(hc interp.HandlerContext, args []string) ([]string, error) {
	if len(args) < 2 {
		return args, nil
	}
	name := args[1]
	if isPipe(name) || strings.HasPrefix(name, "/dev/") {
		return nil, unsupported("source from %s", name)
	}
	data, err := bounded.ReadFile(tools.HostPath(hc.Dir, name), MaxScriptSize)
	for _, dir := range SplitPath(hc.Env.Get("PATH").String()) {
		if cannotOpen(err) && !strings.Contains(name, "/") {
			data, err = bounded.ReadFile(tools.HostPath(hc.Dir, dir+"/"+name), MaxScriptSize)
		}
	}
	if cannotOpen(err) {
		return args, nil // the interpreter reports it
	} else if err != nil {
		return nil, err
	}
	text, err := Clean(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	variable := s.variable("source")
	text, err = s.prepareText(text, name, variable)
	s.sources.Store(variable, fmt.Sprintf("%s=(%s %s); %s", variable, quote(name), quote(s.Args[0]), text))
	return slices.Concat([]string{args[0], variable}, args[2:]), err
}

func cannotOpen(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

// adaptSet drops the options that change nothing here: they concern traps in
// functions, hashing, echoing and job control.
func adaptSet(args []string) ([]string, error) {
	adapted := []string{"set"}
	rest := args[1:]
	if len(rest) == 0 {
		return nil, unsupported("set without arguments")
	}
	for len(rest) > 0 && len(rest[0]) > 1 && rest[0] != "--" && strings.ContainsAny(rest[0][:1], "-+") {
		sign, letters := rest[0][:1], rest[0][1:]
		rest = rest[1:]
		for _, letter := range strings.Split(letters, "") {
			option := []string{sign + letter}
			if letter == "o" && len(rest) > 0 {
				letter, option, rest = rest[0], append(option, rest[0]), rest[1:]
			}
			switch letter {
			case "a", "e", "f", "n", "u", "x", "allexport", "errexit", "noglob", "noexec", "nounset", "xtrace", "pipefail":
				adapted = append(adapted, option...)
			case "E", "T", "h", "v", "m", "H", "errtrace", "functrace", "hashall", "verbose", "monitor", "histexpand", "history":
			default:
				return nil, unsupported("set %s", strings.Join(option, " "))
			}
		}
	}
	if len(adapted)+len(rest) == 1 {
		return []string{":"}, nil
	}
	if len(rest) > 0 && rest[0] != "--" && rest[0] != "-" {
		adapted = append(adapted, "--")
	}
	return append(adapted, rest...), nil
}

func (s *shell) adaptShopt(args []string) ([]string, error) {
	if len(args) == 3 && args[2] == "inherit_errexit" && (args[1] == "-s" || args[1] == "-u") {
		s.inheritErrexit.Store(args[1] == "-s")
		return []string{":"}, nil
	}
	known := strings.Fields("-s -u -q dotglob expand_aliases extglob globstar lastpipe nocaseglob nullglob")
	for _, arg := range args[1:] {
		if !slices.Contains(known, arg) {
			return nil, unsupported("shopt %s", arg)
		}
	}
	return args, nil
}

// adaptTrap accepts traps on signals and never runs them, since no signal is
// sent to a script that is not a process.
func (s *shell) adaptTrap(args []string) ([]string, error) {
	if err := checkFlags(args, "", ""); err != nil || len(args) == 1 {
		return nil, unsupported("listing traps")
	}
	rest := args[1:]
	if rest[0] == "--" && len(rest) > 1 {
		rest = rest[1:]
	}
	action := ""
	if len(rest) > 1 {
		if action, rest = rest[0], rest[1:]; action == "-" {
			action = ""
		}
	}
	text := ":"
	for _, condition := range rest {
		switch strings.ToUpper(condition) {
		case "EXIT", "0":
			s.exitTrap.Store(&action)
			text += "; " + private + "trap=" + quote(action)
		case "ERR":
			prepared, err := s.prepareText(action, "trap", private+"source0")
			if err != nil {
				return nil, err
			}
			if action != "" {
				prepared = fmt.Sprintf("%[1]sstatus=$?; %[1]strapped && :\n%[2]s\n%[1]suntrapped $%[1]sstatus $-", private, prepared)
			}
			text += "; " + private + "builtin trap " + quote(strings.TrimSpace(prepared)) + " ERR"
		case "DEBUG", "RETURN":
			return nil, unsupported("a %s trap", condition)
		}
	}
	return []string{"eval", text}, nil
}

// exitFromTrap ends the script, which "exit" in an ERR trap would not.
func (s *shell) exitFromTrap(status string) {
	code, _ := strconv.Atoi(status)
	s.trapExit.CompareAndSwap(nil, &code)
	s.endBody()
}

func adaptChangeDir(args []string) ([]string, error) {
	if err := checkFlags(args, "LP", ""); err != nil {
		return nil, err
	}
	adapted := args[:1:1]
	for _, arg := range args[1:] {
		switch arg {
		case "--", "-L":
		case "-P":
			adapted = []string{private + "physical", args[0]}
		case "":
			adapted = append(adapted, ".")
		default:
			adapted = append(adapted, tools.MapTemp(arg))
		}
	}
	return adapted, nil
}
