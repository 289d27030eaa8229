package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/internal/text"
)

var (
	// marked matches a line of a plan, up to the sign that says what becomes of it.
	marked  = regexp.MustCompile(`^ {2,12}(-/\+|[-+~]) `)
	colours = map[string]string{"+": "32", "-": "31", "~": "33", "-/+": "35"}
)

func printPlan(w io.Writer, plan *tfsafe.Plan) {
	text := plan.Text()
	if file, ok := w.(*os.File); ok && isatty.IsTerminal(file.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows" {
		text = inColour(text)
	}
	fmt.Fprint(w, text)
}

func inColour(plan string) string {
	var text strings.Builder
	for line := range strings.Lines(plan) {
		if match := marked.FindStringSubmatch(line); match != nil {
			line = "\x1b[" + colours[match[1]] + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
		}
		text.WriteString(line)
	}
	return text.String()
}

// terminalLog keeps what a script prints from steering the terminal.
type terminalLog struct{ io.Writer }

func (l terminalLog) Write(line []byte) (int, error) {
	_, err := io.WriteString(l.Writer, text.Escape(string(line)))
	return len(line), err
}

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Line(fmt.Sprintf(format, args...)))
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
		fmt.Fprintln(a.stderr, "Warning:", text.Escape(event.Message))
	case tfsafe.EventNotice, tfsafe.EventRecovered, tfsafe.EventDownload:
		fmt.Fprintln(a.stderr, text.Escape(event.Message))
	}
}
