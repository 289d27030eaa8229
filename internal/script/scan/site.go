package scan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/platform"
)

// Kind is the kind of block that starts a program.
type Kind string

// The kinds.
const (
	External  Kind = "external"
	LocalExec Kind = "local-exec"
)

// Site is one block that starts a program.
type Site struct {
	Kind    Kind
	Address string
	// File is relative to the root, with slashes.
	File string
	Line int
	// Provider is the address of an external data source's provider.
	Provider string
	// OnDestroy is set for a provisioner that runs when its resource is destroyed.
	OnDestroy bool
	// Disabled means that the block has no instance. Unavoidable means that it
	// has one, whose failure would fail the run. Both are false if that is not known.
	Disabled, Unavoidable bool

	// Simple is set for a provisioner whose command is known to start no Terraform.
	Simple bool

	// Unknown means that part of the command is known only as Terraform runs.
	// Choice then describes the known part, if that includes the program.
	Unknown bool
	Choice  platform.Choice
	// Err says why the command cannot start even through package platform.
	Err error
	// Suspects are faults that would matter if the unknown part led to them.
	Suspects []platform.Fault
}

// NeedsHelp reports whether the stock plugins may fail to start the command.
func (s Site) NeedsHelp() bool {
	return !s.Disabled && (len(s.Choice.Faults)+len(s.Suspects) > 0 || s.Choice.Method != "" && s.Choice.Method != platform.Native)
}

// StockFails reports whether a run that reaches the block is sure to fail with
// the stock plugins, and would not with tfsafe's. A script may do without a
// tool that it names, or with changed arguments.
func (s Site) StockFails() bool {
	return s.Unavoidable && s.Choice.Method != "" && slices.ContainsFunc(s.Choice.Faults, func(f platform.Fault) bool {
		return f.Kind != platform.Quoting && !tools.Has(f.File) && (f.Kind != platform.CRLF || f.File != "")
	})
}

// Trouble names the block, and says why it needs help.
func (s Site) Trouble() string {
	why := "it has an interpreter mapped"
	switch {
	case len(s.Choice.Faults) > 0:
		why = joinFaults(s.Choice.Faults)
	case len(s.Suspects) > 0:
		why = "its command is known only as Terraform runs, and " + joinFaults(s.Suspects)
	}
	return fmt.Sprintf("%s (%s:%d), where %s", s.Address, s.File, s.Line, why)
}

func joinFaults(faults []platform.Fault) string {
	texts := make([]string, len(faults))
	for i, f := range faults {
		texts[i] = f.String()
	}
	return strings.Join(texts, ", and ")
}

var (
	instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)
	// notStarted matches how os/exec and shells report a command that could not start.
	notStarted = regexp.MustCompile(`fork/exec |exec: "|exit status 12[67]\b`)
)

// IsFor reports whether the block may belong to the instance at address. A removed block can belong to any.
func (s Site) IsFor(address string) bool {
	return instanceKey.ReplaceAllString(address, "") == s.Address || strings.HasSuffix("."+s.Address, ".removed")
}

// DidNotStart reports whether an error, given for the instance at address, says
// that this block's command was not started.
func (s Site) DidNotStart(address, message string) bool {
	return instanceKey.ReplaceAllString(address, "") == s.Address && notStarted.MatchString(message)
}
