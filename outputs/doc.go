// Package outputs reads the outputs of Terraform, OpenTofu, Azure Resource
// Manager (ARM), CloudFormation and Pulumi, and keeps their exact digits, their
// types and their sensitivity. It needs only the standard library and
// golang.org/x/text.
//
// [Parse] gives a [Set]. Take values out of it with [Get], [Set.Decode] or
// [Set.Strings]. Printing, logging or JSON-encoding a Set or a [Value] hides
// what is sensitive; [Set.Store] keeps everything.
//
// # Paths
//
// A path is an output's name, followed by any number of keys and indexes:
//
//	cluster.nodes[0].labels["kubernetes.io/arch"]
//
// A name or key that holds a dot or a bracket is written as a JSON string in
// brackets. An output's whole name, whatever it holds, is also a path.
package outputs

import "github.com/tfsafe/tfsafe/internal/fault"

// Every error of this package matches one of these with errors.Is. An error
// that reports several problems may match several. No error holds a value.
var (
	// ErrMissing means that there is no value where one is needed.
	ErrMissing error = fault.OutputMissing
	// ErrMismatch means that a value does not fit its target, or that a name
	// matches more than one.
	ErrMismatch error = fault.OutputMismatch
	// ErrInvalid means a bad document, path or argument, or a limit passed.
	ErrInvalid error = fault.Invalid
)

// MaxSize is the length, in bytes, of the longest document that is read.
const MaxSize = 1 << 30

const (
	maxDepth  = 512    // of objects and arrays
	maxDigits = 10_000 // of a number that is converted, once written out in full
)
