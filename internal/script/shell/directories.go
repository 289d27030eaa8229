package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (s *shell) cd(args []string) int {
	flags, args := s.flags("cd", args, "LP", "")
	if len(args) > 1 {
		return s.complain("cd: too many arguments")
	}
	if len(args) == 1 && args[0] != "-" {
		return s.changeDir(args[0], flags.has('P'))
	}
	name := "HOME"
	if len(args) == 1 {
		name = "OLDPWD"
	}
	dir, isSet := s.lookup(name).get(place{})
	if !isSet {
		return s.complain("cd: %s not set", name)
	}
	status := s.changeDir(dir, flags.has('P'))
	if status == 0 && name == "OLDPWD" {
		s.say(dir)
	}
	return status
}

// changeDir reads ".." as undoing the name before it, unless physical is set.
func (s *shell) changeDir(name string, physical bool) int {
	if s.value("CDPATH") != "" && strings.IndexAny(name, "./") != 0 {
		s.refuse("cd with CDPATH")
	}
	given := s.hostPath(cmp.Or(name, "."))
	dir := filepath.Clean(given)
	_, err := os.Stat(given)
	if _, missing := os.Stat(dir); err == nil && (physical || missing != nil) {
		dir, err = filepath.EvalSymlinks(given)
	}
	if err != nil {
		return s.complain("cd: %s: No such file or directory", name)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !mayAccess(dir, info.Mode(), 'x') {
		return s.complain("cd: %s: Not a directory that can be entered", name)
	}
	s.setText("OLDPWD", s.value("PWD"))
	s.setText("PWD", filepath.ToSlash(dir))
	s.dir = dir
	return 0
}

func (s *shell) pwd(args []string) int {
	dir := s.dir
	if flags, _ := s.flags("pwd", args, "LP", ""); flags.has('P') {
		physical, err := filepath.EvalSymlinks(dir)
		if err != nil {
			s.stop(err)
		}
		dir = physical
	}
	s.say(filepath.ToSlash(dir))
	return 0
}

func (s *shell) pushd(args []string) int {
	_, args = s.flags("pushd", args, "", "")
	if len(args) != 1 || strings.IndexAny(args[0], "+-") == 0 {
		s.refuse("this use of pushd")
	}
	return s.moveOnStack(args[0], append(slices.Clip(s.dirStack), s.dir))
}

func (s *shell) popd(args []string) int {
	if len(args) > 0 {
		s.refuse("this use of popd")
	}
	if len(s.dirStack) == 0 {
		return s.complain("popd: directory stack empty")
	}
	last := len(s.dirStack) - 1
	return s.moveOnStack(s.dirStack[last], s.dirStack[:last])
}

func (s *shell) moveOnStack(dir string, stack []string) int {
	if s.changeDir(dir, false) != 0 {
		return 1
	}
	s.dirStack = stack
	home := s.value("HOME")
	var shown []string
	for _, dir := range slices.Backward(append(slices.Clip(stack), s.dir)) {
		dir = filepath.ToSlash(dir)
		if len(home) > 1 && strings.HasPrefix(dir+"/", home+"/") {
			dir = "~" + dir[len(home):]
		}
		shown = append(shown, dir)
	}
	s.say(strings.Join(shown, " "))
	return 0
}
