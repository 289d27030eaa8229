package shell

import (
	"slices"
	"strings"
)

// setOptions lists the options of "set" that are known, in the order of their letters in $-.
// Those for hashing, history, job control, echoing and debugging change nothing here.
var setOptions = []struct{ letter, name string }{
	{"a", "allexport"}, {"e", "errexit"}, {"f", "noglob"}, {"h", "hashall"}, {"m", "monitor"}, {"n", "noexec"}, {"u", "nounset"},
	{"v", "verbose"}, {"x", "xtrace"}, {"C", "noclobber"}, {"E", "errtrace"}, {"H", "histexpand"}, {"T", "functrace"},
	{"", "pipefail"}, {"", "history"},
}

// expand_aliases changes nothing here, as no alias can be defined.
var shellOptions = []string{"dotglob", "expand_aliases", "extglob", "globstar", "inherit_errexit", "nocasematch", "nullglob"}

// setOption returns the name of an option that is given by letter or by name.
func (s *shell) setOption(given string) string {
	for _, option := range setOptions {
		if given != "" && (given == option.letter || given == option.name) {
			return option.name
		}
	}
	s.refuse("set -%s", given)
	return ""
}

func (s *shell) optionLetters() (letters string) {
	for _, option := range setOptions {
		if option.letter == "C" {
			letters += "B"
		}
		if s.options[option.name] || option.letter == "h" {
			letters += option.letter
		}
	}
	if s.script.Inline {
		letters += "c"
	}
	return letters
}

func (s *shell) set(args []string) int {
	if len(args) == 0 {
		s.refuse("set without arguments")
	}
	for len(args) > 0 && strings.IndexAny(args[0], "-+") == 0 {
		word := args[0]
		args = args[1:]
		if word == "--" {
			s.params = args
			return 0
		}
		if len(word) == 1 {
			s.refuse("set %s", word)
		}
		for _, given := range strings.Split(word[1:], "") {
			if given == "o" && len(args) > 0 && len(args[0]) > 1 {
				given = args[0]
				args = args[1:]
			}
			s.options[s.setOption(given)] = word[0] == '-'
		}
	}
	if len(args) > 0 {
		s.params = args
	}
	return 0
}

func (s *shell) shopt(args []string) (status int) {
	flags, names := s.flags("shopt", args, "suq", "")
	if len(flags) != 1 || len(names) == 0 {
		s.refuse("listing options with shopt")
	}
	for _, name := range names {
		switch {
		case !slices.Contains(shellOptions, name):
			s.refuse("shopt %s", name)
		case flags.has('q'):
			status = max(status, statusOf(s.options[name]))
		default:
			s.options[name] = flags.has('s')
		}
	}
	return status
}
