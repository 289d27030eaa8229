package tools

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

func trueTool(*tool) error  { return nil }
func falseTool(*tool) error { return Exit(1) }

func sleep(t *tool) error {
	o, err := t.parseOperands("", 1)
	if err != nil {
		return err
	}
	var total time.Duration
	for _, text := range o.operands {
		if !strings.ContainsAny(text, "smh") {
			text += "s"
		}
		d, err := time.ParseDuration(text)
		if err != nil || strings.ContainsAny(text[:len(text)-1], "smhnu") {
			return t.unsupported("for %q", text)
		}
		total += d
	}
	select {
	case <-time.After(total):
	case <-t.ctx.Done():
	}
	return nil
}

func date(t *tool) error {
	o, err := t.parse("u,utc,universal d,date=")
	if err != nil {
		return err
	}
	now := time.Now()
	if text := o.value("d", "now"); text != "now" {
		seconds, err := strconv.ParseInt(strings.TrimPrefix(text, "@"), 10, 64)
		if err != nil || text[0] != '@' {
			return t.unsupported("-d %q", text)
		}
		now = time.Unix(seconds, 0)
	}
	if zone := t.getenv("TZ"); o.has("u") {
		now = now.UTC()
	} else if zone != "" {
		location, err := time.LoadLocation(zone)
		if err != nil {
			return t.unsupported("with TZ=%s", zone)
		}
		now = now.In(location)
	}
	format, ok := strings.CutPrefix(append(o.operands, "+%a %b %e %H:%M:%S %Z %Y")[0], "+")
	if !ok || len(o.operands) > 1 {
		return t.unsupported("to set the time")
	}
	format = strings.NewReplacer("%%", "%%", "%N", fmt.Sprintf("%09d", now.Nanosecond())).Replace(format)
	for _, directive := range strings.Split(strings.ReplaceAll(format, "%%", ""), "%")[1:] {
		if directive == "" || !strings.Contains("aAbBdDeFHIjmMnpRsStTuwyYzZ", directive[:1]) {
			return t.unsupported("with the format %q", format)
		}
	}
	return t.print(timefmt.Format(now, format), "\n")
}

func uname(t *tool) error {
	o, err := t.parse("s,kernel-name m,machine")
	if err != nil {
		return err
	}
	var parts []string
	if o.has("s") || !o.has("m") {
		// Scripts detect Windows by the name that Git's bash reports.
		parts = append(parts, map[string]string{"linux": "Linux", "darwin": "Darwin", "windows": "MINGW64_NT"}[runtime.GOOS])
	}
	if o.has("m") {
		machines := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}
		if runtime.GOOS == "darwin" {
			machines["arm64"] = "arm64"
		}
		parts = append(parts, machines[runtime.GOARCH])
	}
	if parts[0] == "" || parts[len(parts)-1] == "" {
		return t.unsupported("on %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	return t.print(strings.Join(parts, " "), "\n")
}

func hostname(t *tool) error {
	if len(t.Args) > 0 {
		return t.unsupported("%s", t.Args[0])
	}
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	return t.print(name, "\n")
}

func seq(t *tool) error {
	var numbers []int64
	for _, arg := range t.Args {
		n, err := strconv.ParseInt(arg, 10, 62)
		if err != nil {
			return t.unsupported("%s", arg)
		}
		numbers = append(numbers, n)
	}
	first, step := int64(1), int64(1)
	switch len(numbers) {
	case 1:
	case 2:
		first = numbers[0]
	case 3:
		first, step = numbers[0], numbers[1]
	default:
		step = 0
	}
	if step == 0 {
		return fmt.Errorf("invalid operands %q", t.Args)
	}
	for n := first; cmp.Compare(n, numbers[len(numbers)-1]) != cmp.Compare(step, 0); n += step {
		if err := t.print(strconv.FormatInt(n, 10), "\n"); err != nil {
			return err
		}
	}
	return nil
}
