package shell

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/mattn/go-isatty"
)

func (s *shell) unaryTest(op, operand string) bool {
	switch op {
	case "-n", "-z":
		return (operand == "") == (op == "-z")
	case "-v":
		if _, err := strconv.ParseUint(operand, 10, 31); err == nil {
			return s.lookup(operand) != nil
		}
		p := s.read(s.parseReference(operand))
		if p.all != "" && p.variable.is('A') {
			s.refuse("-v %s", operand)
		}
		return len(p.texts) > 0
	case "-o":
		return s.options[s.setOption(operand)]
	case "-t":
		return s.isTerminal(int(s.integer("-t", operand)))
	}
	return s.fileTest(op, operand)
}

func (s *shell) isTerminal(descriptor int) bool {
	st := s.files[descriptor]
	if st == nil {
		return false
	}
	for _, end := range []any{st.Reader, st.Writer} {
		if file, ok := end.(*os.File); ok && isatty.IsTerminal(file.Fd()) {
			return true
		}
	}
	return false
}

func (s *shell) fileTest(op, name string) bool {
	if strings.HasPrefix(name, "/dev/std") || ownDescriptor.MatchString(name) || windows && strings.HasPrefix(name, "/dev/") {
		s.refuse("testing %s", name)
	}
	stat := os.Stat
	if op == "-L" || op == "-h" {
		stat = os.Lstat
	}
	info, err := stat(s.hostPath(name))
	if err != nil {
		isSupplied := path.IsAbs(name) && s.host.Find(s.process([]string{name})) == name
		return isSupplied && strings.Contains("aefrsx", op[1:])
	}
	switch mode := info.Mode(); op {
	case "-e", "-a":
		return true
	case "-f":
		return mode.IsRegular()
	case "-s":
		return info.Size() > 0
	case "-r", "-w", "-x":
		return mayAccess(s.hostPath(name), mode, op[1])
	case "-b":
		return mode.Type() == fs.ModeDevice
	}
	bit, known := map[string]fs.FileMode{
		"-d": fs.ModeDir, "-L": fs.ModeSymlink, "-h": fs.ModeSymlink, "-p": fs.ModeNamedPipe, "-S": fs.ModeSocket,
		"-c": fs.ModeCharDevice, "-k": fs.ModeSticky, "-u": fs.ModeSetuid, "-g": fs.ModeSetgid,
	}[op]
	if !known {
		s.refuse("the test %s", op)
	}
	return info.Mode()&bit != 0
}

// compareFiles counts a file that is missing as older than any other.
func (s *shell) compareFiles(a, op, b string) bool {
	if op == "-ot" {
		return s.compareFiles(b, "-nt", a)
	}
	first, err := os.Stat(s.hostPath(a))
	if err != nil {
		return false
	}
	second, err := os.Stat(s.hostPath(b))
	if op == "-ef" {
		return err == nil && os.SameFile(first, second)
	}
	return err != nil || first.ModTime().After(second.ModTime())
}
