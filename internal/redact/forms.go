package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// escapeDepth allows for a jsonencode of a jsonencode, which is then quoted.
const escapeDepth = 3

// base64Forms returns a secret's own encoding, and for a long one, the part of any longer text's
// encoding that the secret alone decides. That differs with each of three alignments.
func base64Forms(secret string) (forms []string) {
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
	if len(secret) < minGuessed {
		return forms
	}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		firstOwn := (offset*8 + 5) / 6
		afterOwn := (offset + len(secret)) * 8 / 6
		own := encoded[firstOwn:afterOwn]
		forms = append(forms, own, urlAlphabet.Replace(own))
	}
	return forms
}

var urlAlphabet = strings.NewReplacer("+", "-", "/", "_")

// formsOf returns a secret as it is, normalised, quoted, URL-encoded, reflowed, and
// printed a line at a time.
func formsOf(secret string) []string {
	if isPlain.MatchString(secret) {
		return []string{secret}
	}
	forms := slices.Compact([]string{secret, norm.NFC.String(secret)})
	for _, form := range forms {
		forms = append(forms, url.QueryEscape(form), url.PathEscape(form), strings.Join(strings.Fields(form), " "))
		for line := range strings.Lines(form) {
			forms = append(forms, Likely(strings.TrimSpace(line))...)
		}
	}
	for range escapeDepth {
		for _, form := range forms {
			forms = append(forms, escapes(form)...)
		}
		slices.Sort(forms)
		forms = slices.Compact(forms)
	}
	return forms
}

var (
	// isPlain matches a text that no encoding changes.
	isPlain        = regexp.MustCompile(`^[\w.~-]*$`)
	templateEscape = strings.NewReplacer("${", "$${", "%{", "%%{", "'", "''")
	htmlUnescape   = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// escapes returns a text as it stands between quotes in Go, JSON, and HCL or YAML.
func escapes(text string) []string {
	quoted := strconv.Quote(text)
	encoded, _ := json.Marshal(text) // a string always encodes
	inGo, inJSON := quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1])
	return []string{inGo, inJSON, htmlUnescape.Replace(inJSON), templateEscape.Replace(inGo)}
}

// escapeBefore matches the end of an escape such as \n, which is no part of a word.
var escapeBefore = regexp.MustCompile(`(\\[a-z]|\\u\w{4}|%[0-9A-F]{2})$`)

// standsApart reports whether a match is more than a part of a longer word or number.
// Hiding "no" in "not" would garble a message, and tell the secret.
func standsApart(text string, match span) bool {
	const tiny = 3
	length := match.end - match.start
	joins := func(inside, outside byte) bool {
		a, b := classOf(inside), classOf(outside)
		return a != other && b != other && (a == b || length <= tiny)
	}
	if length >= minGuessed {
		return true
	}
	before := text[max(0, match.start-len(`\u0000`)):match.start]
	joinedBefore := before != "" && joins(text[match.start], text[match.start-1]) && !escapeBefore.MatchString(before)
	return !joinedBefore && (match.end == len(text) || !joins(text[match.end-1], text[match.end]))
}

type class int

const (
	other class = iota
	letter
	digit
)

func classOf(c byte) class {
	switch {
	case 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z':
		return letter
	case '0' <= c && c <= '9':
		return digit
	default:
		return other
	}
}
