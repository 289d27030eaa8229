package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
	"github.com/tfsafe/tfsafe/internal/termtext"
)

const maxValueWidth = 200

var symbols = map[exec.Action]string{exec.Create: "+", exec.Update: "~", exec.Delete: "-", exec.Replace: "-/+"}

func printPlan(w io.Writer, plan *tfsafe.Plan) {
	printChanges(w, "Changed outside Terraform:", plan.Drift)
	printChanges(w, "Changes:", plan.Changes)
	if len(plan.Outputs) > 0 {
		fmt.Fprintln(w, "Changes to outputs:")
		for _, output := range plan.Outputs {
			for _, attribute := range output.Attributes {
				attribute.Path = strings.TrimSuffix(strings.Replace(output.Address+"."+attribute.Path, ".[", "[", 1), ".")
				printLine(w, "  %3s %s", symbols[output.Action], formatAttribute(attribute))
			}
			if len(output.Attributes) == 0 {
				printLine(w, "  %3s %s", symbols[output.Action], output.Address)
			}
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Plan: %s.\n", summarize(plan))
}

func printChanges(w io.Writer, heading string, changes []tfsafe.Change) {
	if len(changes) == 0 {
		return
	}
	fmt.Fprintln(w, heading)
	for _, c := range changes {
		notes := string(c.Action)
		if c.MovedFrom != "" {
			notes += ", from " + c.MovedFrom
		}
		if c.Reason != "" {
			notes += ": " + strings.ReplaceAll(strings.TrimPrefix(c.Reason, "delete_"), "_", " ")
		}
		printLine(w, "  %3s %s (%s)", symbols[c.Action], c.Address, notes)
		for _, attribute := range c.Attributes {
			if c.Action != exec.Delete {
				printLine(w, "        %s", formatAttribute(attribute))
			}
		}
	}
	fmt.Fprintln(w)
}

func formatAttribute(a exec.Attribute) string {
	text := a.Path + " = " + shorten(a.After)
	if a.Before != "" {
		text = a.Path + " = " + shorten(a.Before) + " -> " + shorten(a.After)
	}
	if a.ForcesReplacement {
		text += "  # forces replacement"
	}
	return text
}

func shorten(value string) string {
	if len(value) > maxValueWidth {
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(value[:maxValueWidth], ""), len(value))
	}
	return cmp.Or(value, "null")
}

func summarize(plan *tfsafe.Plan) string {
	counts := map[exec.Action]int{}
	for _, change := range plan.Changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []exec.Action{exec.Create, exec.Update, exec.Replace, exec.Delete, exec.Move, exec.Import, exec.Forget, exec.Invoke} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
		delete(counts, action)
	}
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
	}
	if len(parts) == 0 && plan.HasChanges() {
		return "only outputs change"
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, termtext.Line(fmt.Sprintf(format, args...)))
}

var phaseNames = map[tfsafe.Phase]string{tfsafe.PhaseInit: "Initializing", tfsafe.PhasePlan: "Planning", tfsafe.PhaseApply: "Applying"}

// progress reports on standard error as a run goes.
func (a *app) progress(_ context.Context, event tfsafe.Event) {
	switch r := event.Resource; event.Kind {
	case tfsafe.EventPhaseStart:
		if name := phaseNames[event.Phase]; name != "" {
			printLine(a.stderr, "%s...", name)
		}
	case tfsafe.EventResource:
		if r.Elapsed >= time.Second {
			printLine(a.stderr, "  %s: %s %s (%s)", r.Address, r.Action, r.Stage, r.Elapsed)
		} else {
			printLine(a.stderr, "  %s: %s %s", r.Address, r.Action, r.Stage)
		}
	case tfsafe.EventWarning:
		fmt.Fprintln(a.stderr, "Warning:", termtext.Escape(event.Message))
	case tfsafe.EventNotice, tfsafe.EventDownload:
		fmt.Fprintln(a.stderr, termtext.Escape(event.Message))
	}
}
