package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// signals can be trapped to no effect: none is ever sent to a script that is not a process.
var signals = strings.Fields("HUP INT QUIT ABRT ALRM TERM USR1 USR2 TSTP CONT WINCH KILL ILL TRAP BUS FPE SEGV 1 2 3 4 5 6 7 8 9 10 11 12 14 15")

func (s *shell) trap(args []string) int {
	_, args = s.flags("trap", args, "", "")
	if len(args) == 0 {
		s.refuse("listing traps")
	}
	if s.inJob != nil {
		s.inJob.hasTraps.Store(true)
	}
	action := "-"
	if len(args) > 1 && (args[0] == "" || strings.Trim(args[0], "0123456789") != "") {
		action = args[0]
		args = args[1:]
	}
	if action == "-" {
		action = ""
	}
	for _, condition := range args {
		switch name := strings.ToUpper(condition); {
		case name == "EXIT" || name == "0":
			s.traps["EXIT"] = action
		case name == "ERR":
			s.traps["ERR"] = action
		case !slices.Contains(signals, strings.TrimPrefix(name, "SIG")):
			s.refuse("a trap on %s", condition)
		}
	}
	return 0
}

// ownNames lists the parameters of the running function, and in a subshell the local variables.
func (s *shell) ownNames() (names []string) {
	if s.functionScope() == nil {
		return nil
	}
	for _, inner := range s.scopes[1:] {
		if s.isSubshell {
			names = slices.AppendSeq(names, maps.Keys(inner.variables))
		}
	}
	return append(names, strings.Split("123456789@*#", "")...)
}

// checkUndone lets a function that the trap calls read its own parameters.
func (s *shell) checkUndone(name string) {
	if slices.Contains(s.undone, name) && (len(s.frames) == 0 || syntax.ValidName(name)) {
		s.refuse(`reading $%s in an EXIT trap, after "set -e" has ended a function,`, name)
	}
}

// runTrap leaves the status as it was, unless the action exits or returns.
func (s *shell) runTrap(action string, from origin) {
	status := s.status
	defer assignFor(&s.trapStatus, &status)()
	defer assignFor(&s.pipeStatus, s.pipeStatus)()
	s.interpret(action, from)
	s.status = status
}
