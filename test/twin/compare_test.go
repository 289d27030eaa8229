package twin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// compare returns how tfsafe's outcome differs from plain Terraform's, or "".
func compare(order order, plain, safe outcome) string {
	difference := cmp.Or(
		differ("success", []string{fmt.Sprint(plain.succeeded())}, []string{fmt.Sprint(safe.succeeded())}),
		differ("the cloud", linesOf(plain.cloud), linesOf(safe.cloud)),
		differ("the steps taken", plain.log, safe.log),
		differ("the state", plain.state.facts(), safe.state.facts()),
		differ("the order of the steps", order.of(plain.log), order.of(safe.log)),
	)
	if difference == "" && plain.succeeded() {
		difference = differ("the outputs", linesOf(plain.outputs), linesOf(safe.outputs))
	}
	return withErrors(difference, plain, safe)
}

// compareObjects is for a failed run after a kill. The control has had Terraform visit every block that it could, while
// the killed one may not have got there. So data sources, outputs and the fields of other objects differ until a run succeeds.
func compareObjects(order order, plain, safe outcome) string {
	return withErrors(cmp.Or(
		differ("success", []string{fmt.Sprint(plain.succeeded())}, []string{fmt.Sprint(safe.succeeded())}),
		differ("the cloud", linesOf(plain.cloud), linesOf(safe.cloud)),
		differ("the steps taken", plain.log, safe.log),
		differ("the state's objects", plain.state.objects(), safe.state.objects()),
		differ("the order of the steps", order.of(plain.log), order.of(safe.log)),
	), plain, safe)
}

func withErrors(difference string, plain, safe outcome) string {
	if difference == "" {
		return ""
	}
	return fmt.Sprintf("%splain error: %s\ntfsafe error: %s", difference, cmp.Or(plain.errors(), "none"), cmp.Or(safe.failure, "none"))
}

// differ shows the lines that one twin has more often than the other, whatever their order.
func differ(what string, plain, safe []string) string {
	lines := unmatched("plain: ", plain, "tfsafe:", safe)
	if lines == "" {
		return ""
	}
	return "the twins differ in " + what + ":\n" + lines
}

func unmatched(oneName string, one []string, otherName string, other []string) string {
	surplus := map[string]int{}
	for _, line := range one {
		surplus[line]++
	}
	for _, line := range other {
		surplus[line]--
	}
	var lines []string
	for line, n := range surplus {
		if n > 0 {
			lines = append(lines, "  only "+oneName+" "+line+"\n")
		} else if n < 0 {
			lines = append(lines, "  only "+otherName+" "+line+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func linesOf[T any](values map[string]T) (lines []string) {
	for name, value := range values {
		lines = append(lines, fmt.Sprintf("%s: %+v", name, value))
	}
	return lines
}

// errors returns the failure without the plan that comes before it.
func (o outcome) errors() string { return o.failure[max(strings.Index(o.failure, "Error: "), 0):] }

// refusesEmptyTarget reports whether tfsafe has done as docs/differences.md says of "a target that matches
// nothing". The entries are those that plain Terraform has had before or after the run.
func refusesEmptyTarget(r request, safe outcome, entries []entry) bool {
	if !strings.Contains(safe.failure, "matches nothing") || len(safe.log) > 0 {
		return false
	}
	return !slices.ContainsFunc(entries, func(e entry) bool { return strings.HasPrefix(e.address, r.targets[0]) })
}
