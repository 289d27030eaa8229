package shell

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// unknownVariables have a meaning in bash, and none here.
var unknownVariables = strings.Fields(`_ BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND
	BASH_EXECUTION_STRING BASH_LINENO BASH_SUBSHELL COMP_WORDBREAKS DIRSTACK EPOCHREALTIME GROUPS HISTCMD HOSTTYPE MACHTYPE PPID
	SHELLOPTS SRANDOM`)

// steeringVariables would change how bash works if they were assigned.
var steeringVariables = strings.Fields(`BASH_COMPAT BASH_SOURCE BASH_XTRACEFD EPOCHSECONDS EXECIGNORE FUNCNAME FUNCNEST GLOBIGNORE
	HISTFILESIZE LINENO OPTERR PIPESTATUS POSIXLY_CORRECT RANDOM TMOUT`)

// computed returns a parameter that is worked out as it is read, or nil.
func (s *shell) computed(name string) *variable {
	number := func(n int) *variable { return textOf(strconv.Itoa(n)) }
	switch name {
	case "@", "*":
		return arrayOf(s.params...)
	case "#":
		return number(len(s.params))
	case "?":
		return number(s.status)
	case "$":
		return number(s.pid)
	case "-":
		return textOf(s.optionLetters())
	case "!":
		if s.lastJob != "" {
			return textOf(s.lastJob)
		}
	case "RANDOM":
		return number(rand.IntN(1 << 15))
	case "SECONDS":
		return number(int(time.Since(s.started) / time.Second))
	case "EPOCHSECONDS":
		return number(int(time.Now().Unix()))
	case "LINENO":
		if s.spansLines {
			s.refuse("$LINENO in a command of several lines")
		}
		return number(s.line)
	case "PIPESTATUS":
		v := arrayOf()
		for _, status := range s.pipeStatus {
			v.put(place{index: v.end()}, strconv.Itoa(status))
		}
		return v
	case "FUNCNAME", "BASH_SOURCE":
		return s.callStack(name == "FUNCNAME")
	}
	if slices.Contains(unknownVariables, name) || name == "SHELL" && s.declared(name) == nil {
		s.refuse("$%s", name)
	}
	if n, err := strconv.Atoi(name); err == nil && n == 0 {
		return textOf(s.script.Args[0])
	} else if err == nil && n <= len(s.params) {
		return textOf(s.params[n-1])
	}
	return nil
}

func (s *shell) callStack(ofNames bool) *variable {
	frames := s.frames
	if !s.script.Inline {
		frames = slices.Concat([]frame{{"main", s.script.Args[0]}}, frames)
	}
	if ofNames && s.functionScope() == nil {
		return nil
	}
	v := arrayOf()
	for _, f := range slices.Backward(frames) {
		text := f.file
		if ofNames {
			text = f.name
		}
		v.put(place{index: v.end()}, text)
	}
	return v
}

func (s *shell) checkWritable(name string) {
	switch {
	case name == "_": // scripts read what they do not want into it
	case !syntax.ValidName(name), slices.Contains(unknownVariables, name), slices.Contains(steeringVariables, name):
		s.refuse("changing %q", name)
	case s.declared(name).is('r'):
		s.refuse("changing the read-only variable %s", name)
	}
}

// noteAssignment serves the variables whose assignment has an effect.
func (s *shell) noteAssignment(name, text string) {
	switch name {
	case "PATH":
		clear(s.hashed)
	case "OPTIND":
		s.getopts = getoptsPlace{}
	case "SECONDS":
		s.started = time.Now().Add(-time.Duration(s.integer("SECONDS", text)) * time.Second)
	}
}

// importVariables sets what a real shell starts with.
func (s *shell) importVariables() {
	global := map[string]*variable{}
	s.scopes = []scope{{variables: global}}
	for _, pair := range s.script.Env {
		name, text, _ := strings.Cut(pair, "=")
		if upper := strings.ToUpper(name); windows && upper == "PATH" {
			name = upper
		} else if windows && name != strings.ToLower(name) && global[upper] == nil {
			global[upper] = textOf(text) // scripts say $SYSTEMROOT for SystemRoot
		}
		global[name] = textOf(text)
		global[name].flags = "x"
	}
	delete(global, "")
	delete(global, "_")
	if physical, err := filepath.EvalSymlinks(s.dir); err == nil && !windows && s.value("PWD") != s.dir {
		s.dir = physical
	}
	if global["PATH"] == nil && !windows {
		global["PATH"] = textOf(defaultPath)
	}
	s.startedInUTF8 = s.isUTF8()
	level, _ := strconv.Atoi(s.value("SHLVL"))
	for name, text := range map[string]string{"PWD": filepath.ToSlash(s.dir), "SHLVL": strconv.Itoa(level + 1)} {
		global[name] = &variable{"x", textOf(text).elements}
	}
	for name, id := range map[string]int{"UID": os.Getuid(), "EUID": os.Geteuid()} {
		global[name] = &variable{"ir", textOf(strconv.Itoa(id)).elements}
	}
	global["OLDPWD"] = &variable{flags: "x"}
	global["IFS"] = textOf(" \t\n")
	global["OPTIND"] = textOf("1")
	global["OPTERR"] = textOf("1")
	global["PS4"] = textOf("+ ")
	if !s.script.Bash {
		return
	}
	hostname, _ := os.Hostname()
	system := cmp.Or(map[string]string{"linux": "linux-gnu", "windows": "msys"}[runtime.GOOS], runtime.GOOS)
	for name, text := range map[string]string{"BASH": "bash", "BASH_VERSION": "5.2.0(1)-release", "OSTYPE": system, "HOSTNAME": hostname} {
		global[name] = cmp.Or(global[name], textOf(text))
	}
	global["BASH_VERSINFO"] = arrayOf("5", "2", "0", "1", "release")
}
