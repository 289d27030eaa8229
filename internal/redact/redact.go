// Package redact keeps known secrets out of text.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

// Mask stands for a hidden value.
const Mask = "(sensitive)"

// maxOverlap is how far back from the end of one secret another is looked for.
const maxOverlap = 256

// Redactor hides a fixed set of secrets. The zero value hides nothing.
type Redactor struct {
	// forms is sorted, so that a binary search finds those that a text starts with.
	forms []string
	// starts marks the first byte of each form.
	starts  *[256]bool
	longest int
}

// New returns a Redactor for the secrets, in all the forms that Terraform gives them.
func New(secrets []string) Redactor {
	r := Redactor{starts: new([256]bool)}
	for _, secret := range secrets {
		r.forms = append(r.forms, formsOf(secret)...)
		r.forms = append(r.forms, base64Forms(secret)...)
	}
	slices.Sort(r.forms)
	r.forms = slices.DeleteFunc(slices.Compact(r.forms), func(form string) bool { return form == "" })
	for _, form := range r.forms {
		r.starts[form[0]], r.longest = true, max(r.longest, len(form))
	}
	return r
}

// span is a part of a text, from start up to end.
type span struct{ start, end int }

// Text returns text with each secret replaced by Mask. It leaves alone each Mask that
// is there already, and each occurrence of the verbatim texts.
func (r Redactor) Text(text string, verbatim ...string) string {
	secrets := r.find(text)
	if len(secrets) == 0 {
		return text
	}
	kept := Redactor{forms: slices.Sorted(slices.Values(append([]string{Mask}, verbatim...)))}
	var out strings.Builder
	written, keptUntil, looked := 0, 0, 0
	for _, secret := range secrets {
		for ; looked <= secret.start; looked++ {
			keptUntil = max(keptUntil, looked+len(kept.longestPrefixOf(text[looked:])))
		}
		if secret.end <= keptUntil || secret.end <= written {
			continue
		}
		if secret.start > written || written == 0 {
			out.WriteString(text[written:secret.start] + Mask)
		}
		written = secret.end
	}
	return out.String() + text[written:]
}

// Holds reports whether a text has a secret in it.
func (r Redactor) Holds(text string) bool { return r.Text(text) != text }

// find returns where the secrets are, by their starts. They can overlap.
func (r Redactor) find(text string) (found []span) {
	if len(r.forms) == 0 {
		return nil
	}
	for i := 0; i < len(text); i++ {
		if !r.starts[text[i]] {
			continue
		}
		form := r.longestPrefixOf(text[i:])
		for form != "" && !standsApart(text, span{i, i + len(form)}) {
			form = r.longestPrefixOf(form[:len(form)-1])
		}
		if form != "" {
			found = append(found, span{i, i + len(form)})
			i += max(0, len(form)-maxOverlap)
		}
	}
	found = append(found, r.besideCuts(text)...)
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return slices.DeleteFunc(found, func(s span) bool { return s.start == s.end })
}

// omission is how Go's os/exec shortens the standard error that a provider then quotes.
var omission = regexp.MustCompile(`\n\.\.\. omitting \d+ bytes \.\.\.\n`)

// besideCuts returns all that could be the rest of a secret where a buffer has dropped
// text, since a part of one cannot be recognised.
func (r Redactor) besideCuts(text string) (found []span) {
	resumes := wording.CutOutputs(text)
	for _, cut := range omission.FindAllStringIndex(text, -1) {
		lineStart := strings.LastIndexByte(text[:cut[0]], '\n') + 1
		found, resumes = append(found, span{max(cut[0]-r.longest, lineStart), cut[0]}), append(resumes, cut[1])
	}
	for _, start := range resumes {
		line, _, _ := strings.Cut(text[start:], "\n")
		found = append(found, span{start, start + min(len(line), r.longest)})
	}
	return found
}

// longestPrefixOf returns the longest form that text starts with, or "".
func (r Redactor) longestPrefixOf(text string) string {
	for forms := r.forms; text != ""; {
		i, exact := slices.BinarySearch(forms, text)
		if exact {
			return text
		} else if i == 0 {
			break
		}
		// Any form that text starts with is also a start of the last form before text.
		shared := 0
		for shared < min(len(text), len(forms[i-1])) && text[shared] == forms[i-1][shared] {
			shared++
		}
		forms, text = forms[:i], text[:shared]
	}
	return ""
}

// Texts returns a new list, with the secrets hidden in each text.
func (r Redactor) Texts(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = r.Text(text)
	}
	return texts
}

// Error returns err with the secrets hidden in its message.
func (r Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	if message := r.Text(err.Error()); message != err.Error() {
		return &redactedError{message, err}
	}
	return err
}

type redactedError struct {
	message string
	err     error
}

func (e *redactedError) Error() string { return e.message }
func (e *redactedError) Unwrap() error { return e.err }
