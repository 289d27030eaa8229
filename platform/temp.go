package platform

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/script/shell"
	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// inTemp matches a path below /tmp at the end of NAME=, --flag=, @ or file://.
var inTemp = regexp.MustCompile(`^((?:[\w.-]+=)*(?:@|fileb?://)?)(/tmp/.+)$`)

// withHostTemp lets a Windows program find what the embedded shell keeps in /tmp.
func withHostTemp(p shell.Process) shell.Process {
	p.Args = slices.Clone(p.Args)
	for i, arg := range p.Args {
		p.Args[i] = mapMade(tools.MapTemp(arg))
	}
	p.Env = slices.Clone(p.Env)
	for i, pair := range p.Env {
		p.Env[i] = mapMade(pair)
	}
	return p
}

// mapMade maps a path inside a text only if it exists here, or its directory below /tmp
// does. Any other may be meant for another machine.
func mapMade(text string) string {
	match := inTemp.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	below, ok := strings.CutPrefix(path.Clean(match[2]), "/tmp/")
	first, _, _ := strings.Cut(below, "/")
	if _, err := os.Lstat(tools.MapTemp("/tmp/" + first)); !ok || err != nil {
		return text
	}
	return match[1] + tools.MapTemp(match[2])
}
