package platform

import (
	"fmt"
	"strings"
)

// Method is a way to start a command.
type Method string

// The methods, in the order in which they are preferred.
const (
	Native      Method = "native"      // the system starts it as it is
	Interpreter Method = "interpreter" // a program found here runs it
	Embedded    Method = "embedded"    // the embedded shell or one of its tools runs it
)

// FaultKind says why the system alone would not run a command properly.
type FaultKind string

// The kinds of fault. More may be added.
const (
	CRLF           FaultKind = "CRLF"           // a script has Windows line ends
	ByteOrderMark  FaultKind = "ByteOrderMark"  // a script starts with a byte order mark
	NoShebang      FaultKind = "NoShebang"      // a script does not name its interpreter in a way the system reads
	NoExecuteBit   FaultKind = "NoExecuteBit"   // a file may not be executed
	MissingProgram FaultKind = "MissingProgram" // a program or interpreter is not where it is looked for
	NotWindows     FaultKind = "NotWindows"     // Windows does not start this kind of file
	Quoting        FaultKind = "Quoting"        // an argument would arrive changed
)

// Fault is one reason why os/exec, and so Terraform, would fail on a command.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// File is the script or program at fault, which may be one that the command
	// goes on to start. It is empty for the text of a command line.
	File string `json:"file,omitempty"`
	// Problem and Remedy are for people, and may be reworded.
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

func (f Fault) String() string {
	if f.File == "" {
		return "the command " + f.Problem
	}
	return f.File + " " + f.Problem
}

// Choice says how a command starts. It holds none of the command's arguments.
type Choice struct {
	// Method is empty if the command cannot start.
	Method Method `json:"method,omitempty"`
	// Program is the executable that the system starts. It is empty for Embedded.
	Program string `json:"program,omitempty"`
	// Faults is empty if os/exec would do as well.
	Faults []Fault `json:"faults,omitempty"`
	// Needs names what the command may call for and may not get: programs that
	// were not found or could not be looked for, and constructs that the
	// embedded shell lacks. A branch that is never taken needs nothing.
	Needs []string `json:"needs,omitempty"`
	// Missing holds those of Needs that are programs which were looked for and not found.
	Missing []string `json:"missing,omitempty"`
}

// String explains the choice in one line.
func (c Choice) String() string {
	how := "cannot start"
	switch c.Method {
	case Native:
		how = "starts natively"
	case Interpreter:
		how = "starts through " + c.Program
	case Embedded:
		how = "runs in the embedded shell"
	}
	if len(c.Faults) == 0 {
		return how
	}
	reasons := make([]string, len(c.Faults))
	for i, f := range c.Faults {
		reasons[i] = f.String()
	}
	return how + ", because " + strings.Join(reasons, "; ")
}

func newFault(kind FaultKind, file string) Fault {
	f := Fault{Kind: kind, File: file}
	switch kind {
	case CRLF:
		f.Problem, f.Remedy = "has CRLF line ends", "save it with LF line ends, and check git's core.autocrlf"
	case ByteOrderMark:
		f.Problem, f.Remedy = "starts with a byte order mark", "save it as UTF-8 without the mark"
	case NoShebang:
		f.Problem, f.Remedy = `has no "#!" line`, `begin it with a line such as "#!/bin/sh"`
	case NoExecuteBit:
		f.Problem, f.Remedy = "has no execute bit", "run chmod +x on it"
	case MissingProgram:
		f.Problem, f.Remedy = "was not found", "install it, or add its directory to PATH"
	case NotWindows:
		f.Problem, f.Remedy = "is not a Windows program", "start it through its interpreter"
	case Quoting:
		f.Problem, f.Remedy = "would get its arguments changed", "pass the text in an environment variable"
	}
	return f
}

func (f Fault) saying(format string, args ...any) Fault {
	f.Problem = fmt.Sprintf(format, args...)
	return f
}
