// Package redact keeps known secrets out of text.
package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Mask stands for a hidden value.
const Mask = "(sensitive)"

// minGuessed is the length below which a value that only looks secret is left
// alone: hiding every "1" would make messages unreadable, and reveal the value.
const minGuessed = 6

var (
	secretName = regexp.MustCompile(`(?i)secret|token|passw|credential|(^|_)(pwd|pw|auth|signature|sig)$|(api|access|private|client|account|encryption|customer|ssh)_?key|conn(ection)?_?str`)
	notSecret  = regexp.MustCompile(`(?i)_(file|path|dir|url|uri|suffix|name|id)s?$|^(use|skip)_|APPLICATION_CREDENTIALS$`)
	userinfo   = regexp.MustCompile(`://([^/\s"']*)@`)
	urlQuery   = regexp.MustCompile(`(://[^\s"'?]*\?)([^\s"']+)`)
)

// IsSecretName reports whether a setting or variable of this name is, by custom,
// a credential.
func IsSecretName(name string) bool {
	return secretName.MatchString(name) && !notSecret.MatchString(name)
}

// Likely returns the values that are long enough to be worth hiding on suspicion.
func Likely(values ...string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return len(v) < minGuessed })
}

// InURL returns the credentials in the URLs that text holds.
func InURL(text string) []string {
	var secrets []string
	for _, match := range userinfo.FindAllStringSubmatch(text, -1) {
		user, password, ok := strings.Cut(match[1], ":")
		if !ok {
			password = user // a token, unless it is as short as "git"
		}
		secrets = append(secrets, password, unescape(password))
	}
	for _, match := range urlQuery.FindAllStringSubmatch(text, -1) {
		for pair := range strings.SplitSeq(match[2], "&") {
			if name, value, _ := strings.Cut(pair, "="); IsSecretName(strings.ReplaceAll(name, "-", "_")) {
				secrets = append(secrets, value, unescape(value))
			}
		}
	}
	return Likely(secrets...)
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// URL hides the credentials in an address.
func URL(address string) string {
	return userinfo.ReplaceAllString(New(InURL(address)).Text(address), "://")
}

// Leaves returns the strings and numbers inside a decoded JSON value.
func Leaves(value any) []string {
	var leaves []string
	switch v := value.(type) {
	case string:
		leaves = append(leaves, v)
	case json.Number:
		leaves = append(leaves, v.String())
	case []any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	case map[string]any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	}
	return leaves
}

// InSettings returns the credentials in a decoded JSON value, going by the names
// of its keys and by URLs.
func InSettings(value any) []string {
	var secrets []string
	switch v := value.(type) {
	case string:
		return InURL(v)
	case []any:
		for _, item := range v {
			secrets = append(secrets, InSettings(item)...)
		}
	case map[string]any:
		for name, item := range v {
			if IsSecretName(name) {
				secrets = append(secrets, Likely(Leaves(item)...)...)
			}
			secrets = append(secrets, InSettings(item)...)
		}
	}
	return secrets
}

// Redactor hides a fixed set of secrets. The zero value hides nothing.
type Redactor struct {
	forms []string // longest first, so that a secret inside another leaves no rest
	// eraser finds out in one pass whether a text holds any form, as few do.
	eraser *strings.Replacer
}

// New returns a Redactor for the secrets, also as they look quoted, URL-encoded,
// reflowed, or printed a line at a time.
func New(secrets []string) Redactor {
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		encoded, _ := json.Marshal(secret) // a string always encodes
		forms = append(forms, secret, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]),
			url.QueryEscape(secret), url.PathEscape(secret), strings.Join(strings.Fields(secret), " "))
		for line := range strings.Lines(secret) {
			forms = append(forms, Likely(strings.TrimSpace(line))...)
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return form == "" })
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	forms = slices.Compact(forms)
	pairs := make([]string, 0, 2*len(forms))
	for _, form := range forms {
		pairs = append(pairs, form, "")
	}
	return Redactor{forms, strings.NewReplacer(pairs...)}
}

// Text returns text with each secret replaced by Mask. It leaves alone each Mask that
// is there already, and each occurrence of the verbatim texts.
func (r Redactor) Text(text string, verbatim ...string) string {
	if len(r.forms) == 0 || len(r.eraser.Replace(text)) == len(text) {
		return text
	}
	if len(verbatim) > 0 && verbatim[0] == "" {
		return r.Text(text, verbatim[1:]...)
	}
	keep, hide := Mask, func(part string) string {
		const hole = "\x00\x01" // so that no secret matches inside Mask
		for _, form := range r.forms {
			part = strings.ReplaceAll(part, form, hole)
		}
		return strings.ReplaceAll(part, hole, Mask)
	}
	if len(verbatim) > 0 {
		keep, hide = verbatim[0], func(part string) string { return r.Text(part, verbatim[1:]...) }
	}
	parts := strings.Split(text, keep)
	for i, part := range parts {
		parts[i] = hide(part)
	}
	return strings.Join(parts, keep)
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
