package shell

import (
	"strconv"
	"strings"
)

// getoptsPlace is how many options of a word such as -abc have been read.
type getoptsPlace struct{ taken int }

// nextOption is "getopts".
func (s *shell) nextOption(args []string) int {
	if len(args) < 2 {
		s.refuse("this use of getopts")
	}
	spec := args[0]
	name := args[1]
	words := args[2:]
	if len(words) == 0 {
		words = s.params
	}
	index, _ := strconv.Atoi(s.value("OPTIND"))
	index = max(index, 1)
	taken := s.getopts.taken
	finish := func(option string, value ...string) {
		s.setText("OPTIND", strconv.Itoa(index))
		s.getopts.taken = taken
		s.setText(name, option)
		s.writable("OPTARG").elements = arrayOf(value...).elements
	}
	if index > len(words) || len(words[index-1]) <= taken+1 || words[index-1][0] != '-' || words[index-1] == "--" {
		if index <= len(words) && words[index-1] == "--" {
			index++
		}
		index = min(index, len(words)+1)
		taken = 0
		finish("?")
		return 1
	}
	taken++
	option := words[index-1][taken : taken+1]
	rest := words[index-1][taken+1:]
	takesValue := option != ":" && strings.Contains(spec, option+":")
	if rest == "" || takesValue {
		index++
		taken = 0
	}
	complain := func(silentOption, problem string) {
		if strings.HasPrefix(spec, ":") {
			finish(silentOption, option)
			return
		}
		s.complain("%s -- %s", problem, option)
		finish("?")
	}
	switch {
	case option == ":" || !strings.Contains(spec, option):
		complain("?", "illegal option")
	case !takesValue:
		finish(option)
	case rest != "":
		finish(option, rest)
	case index > len(words):
		complain(":", "option requires an argument")
	default:
		index++
		finish(option, words[index-2])
	}
	return 0
}
