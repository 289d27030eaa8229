package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// find returns a command's kind as "type -t" names it, or "", and how it is reached.
func (s *shell) find(name string) (kind, path string) {
	_, defined := s.functions[name]
	switch {
	case syntax.IsKeyword(name) || name == "elif":
		return "keyword", name
	case defined:
		return "function", name
	case builtinNamed(name) != nil:
		return "builtin", name
	}
	return s.findFile(name)
}

func (s *shell) findFile(name string) (kind, path string) {
	if name == "" {
		return "", ""
	}
	path = s.host.Find(s.process([]string{name}))
	if strings.Contains(name, "/") {
		if path == "" || !s.fileTest("-x", path) {
			return "", ""
		}
		return "file", name
	}
	for _, dir := range SplitPath(s.value("PATH")) {
		spelled := cmp.Or(strings.TrimSuffix(dir, "/"), ".") + "/" + name
		if path == "" && !windows && s.fileTest("-f", spelled) {
			s.refuse("looking for %s, which is on PATH without an execute bit,", name)
		}
		if !windows && filepath.Clean(s.hostPath(spelled)) == filepath.Clean(path) {
			return "file", spelled
		}
	}
	if path == "" {
		return "", ""
	}
	return "file", path
}

// remember refuses a program that has moved since it last ran, as bash would not notice.
func (s *shell) remember(p Process) {
	name := p.Args[0]
	if strings.Contains(name, "/") || s.scopes[0].variables["PATH"] != s.declared("PATH") {
		return
	}
	path := s.host.Find(p)
	if old, seen := s.hashed[name]; seen && old != path {
		s.refuse("running %s, which has moved on PATH, without hash -r,", name)
	}
	if _, err := os.Stat(path); err == nil {
		s.hashed[name] = path
	}
}

// plainCommand is "command".
func (s *shell) plainCommand(args []string) int {
	flags, args := s.flags("command", args, "v", "")
	if len(args) == 0 {
		return 0
	}
	if !flags.has('v') {
		return s.command(args)
	}
	status := 1
	for _, name := range args {
		if kind, path := s.find(name); kind != "" {
			s.say(path)
			status = 0
		}
	}
	return status
}

func (s *shell) builtin(args []string) int {
	_, args = s.flags("builtin", args, "", "")
	if len(args) == 0 {
		return 0
	}
	if builtinNamed(args[0]) == nil {
		return s.complain("builtin: %s: not a shell builtin", args[0])
	}
	return s.command(args)
}

// typeOf is "type".
func (s *shell) typeOf(args []string) (status int) {
	flags, names := s.flags("type", args, "tpP", "")
	for _, name := range names {
		kind, path := s.find(name)
		if flags.has('P') {
			kind, path = s.findFile(name)
		}
		switch {
		case kind == "" && len(flags) == 0:
			status = s.complain("type: %s: not found", name)
		case kind == "":
			status = 1
		case flags.has('t'):
			s.say(kind)
		case len(flags) > 0 && kind == "file":
			s.say(path)
		case len(flags) > 0:
		case kind == "file":
			s.say(name + " is " + path)
		case kind != "function":
			s.say(name + " is a shell " + kind)
		case s.isCaptured(1): // bash would add the function's text
			s.refuse("type of a function")
		default:
			s.say(name + " is a function")
		}
	}
	return status
}

func (s *shell) hash(args []string) int {
	flags, names := s.flags("hash", args, "r", "")
	if len(flags)+len(names) == 0 {
		s.refuse("listing with hash")
	}
	if flags.has('r') {
		clear(s.hashed)
	}
	return statusOf(!slices.ContainsFunc(names, func(name string) bool {
		kind, _ := s.find(name)
		return kind == ""
	}))
}
