package shell

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

// redirect applies redirections in order, until one fails. It keeps what they replace in before.
func (s *shell) redirect(redirections []*syntax.Redirect, before table) (ok bool) {
	put := func(descriptor int, st *stream) {
		if _, saved := before[descriptor]; !saved {
			before[descriptor] = s.files[descriptor].hold()
		}
		s.files.put(descriptor, st)
	}
	for _, r := range redirections {
		st, err := s.streamFor(r)
		if err != nil {
			s.complain("%v", err)
			return false
		}
		put(s.descriptorOf(r), st)
		if r.Op == syntax.RdrAll || r.Op == syntax.AppAll {
			put(2, st)
		}
	}
	return true
}

func (s *shell) restore(before table) {
	for descriptor, st := range before {
		s.files.put(descriptor, st)
	}
	before.release()
}

func (s *shell) descriptorOf(r *syntax.Redirect) int {
	if r.N == nil {
		return statusOf(strings.HasPrefix(r.Op.String(), "<"))
	}
	descriptor, err := strconv.Atoi(r.N.Value)
	if err != nil || descriptor > 255 {
		s.refuse("the file descriptor %s", r.N.Value)
	}
	return descriptor
}

func opensHighDescriptor(r *syntax.Redirect) bool {
	return r.N != nil && !slices.Contains([]string{"0", "1", "2"}, r.N.Value) && r.Op != syntax.DplOut && r.Word.Lit() != "-"
}

// streamFor returns nil for a redirection that closes.
func (s *shell) streamFor(r *syntax.Redirect) (*stream, error) {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return s.feeding(s.document(r)), nil
	case syntax.WordHdoc:
		return s.feeding(s.text(r.Word) + "\n"), nil
	}
	if inner, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && len(r.Word.Parts) == 1 {
		return s.substituteProcess(inner), nil
	}
	names := s.fields(r.Word)
	if len(names) != 1 {
		return nil, errors.New("ambiguous redirect")
	}
	switch name := names[0]; r.Op {
	case syntax.DplIn, syntax.DplOut:
		if name == "-" {
			return nil, nil
		}
		return s.duplicate(name), nil
	case syntax.RdrIn:
		return s.open(name, os.O_RDONLY)
	case syntax.AppOut, syntax.AppAll:
		return s.open(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	case syntax.RdrOut, syntax.RdrAll, syntax.RdrClob:
		info, err := os.Stat(s.hostPath(name))
		if s.options["noclobber"] && r.Op != syntax.RdrClob && (err != nil || info.Mode().IsRegular()) {
			return s.open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		}
		return s.open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
	s.refuse("the redirection %s", r.Op)
	return nil, nil
}

// duplicate refuses a descriptor that is not open, since a real shell might have inherited it.
func (s *shell) duplicate(name string) *stream {
	descriptor, err := strconv.Atoi(name)
	if err != nil || s.files[descriptor] == nil {
		s.refuse("the redirection >&%s", name)
	}
	return s.files[descriptor]
}

var ownDescriptor = regexp.MustCompile(`^/(?:dev|proc/self)/fd/(\d+)$`)

// open makes /dev/stdout and the like mean the script's streams, not this process's.
func (s *shell) open(name string, flag int) (*stream, error) {
	if descriptor := slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, name); descriptor >= 0 {
		return s.duplicate(strconv.Itoa(descriptor)), nil
	}
	if match := ownDescriptor.FindStringSubmatch(name); match != nil {
		return s.duplicate(match[1]), nil
	}
	switch {
	case name == "/dev/null":
		flag &= os.O_WRONLY
	case strings.HasPrefix(name, "/dev/tcp/"), strings.HasPrefix(name, "/dev/udp/"), windows && strings.HasPrefix(name, "/dev/"):
		s.refuse("the file %s", name)
	}
	file, err := os.OpenFile(s.hostPath(name), flag, 0o666)
	if err != nil {
		return nil, err
	}
	return s.owning(file, flag == os.O_RDONLY, flag != os.O_RDONLY), nil
}

func (s *shell) hostPath(name string) string { return tools.HostPath(s.dir, name) }

var leadingTabs = regexp.MustCompile(`\n\t+`)

// document expands a here-document.
func (s *shell) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	parts := slices.Clone(r.Hdoc.Parts)
	for i, part := range parts {
		if text, ok := part.(*syntax.Lit); ok && r.Op == syntax.DashHdoc {
			stripped := leadingTabs.ReplaceAllString(text.Value, "\n")
			if i == 0 {
				stripped = strings.TrimLeft(stripped, "\t")
			}
			parts[i] = &syntax.Lit{Value: stripped}
		}
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return (&syntax.Word{Parts: parts}).Lit()
	}
	return join(s.expand(parts, mode{quoted: true, inDocument: true}))
}
