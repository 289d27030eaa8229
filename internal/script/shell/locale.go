package shell

import (
	"cmp"
	"os"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/tfsafe/tfsafe/internal/script/tools"
)

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}

func (s *shell) locale(category string) string {
	return cmp.Or(s.value("LC_ALL"), s.value(category), s.value("LANG"))
}

func (s *shell) isUTF8() bool { return tools.IsUTF8(s.locale("LC_CTYPE")) }

// charset turns text into runes that are the locale's characters, and back.
type charset struct{ bytes bool }

func (s *shell) charsetOf(text string) charset {
	if isASCII(text) {
		return charset{}
	}
	if s.isUTF8() && !utf8.ValidString(text) {
		s.refuse("text that is not UTF-8, in a locale that is,")
	}
	if locale := s.locale("LC_CTYPE"); s.isUTF8() && !isInstalled(locale) {
		s.refuse("text that is not ASCII in the locale %s, which may not be installed,", locale)
	}
	return charset{bytes: !s.isUTF8()}
}

// isInstalled is false where a real shell might fall back on the C locale.
func isInstalled(locale string) bool {
	language, _, _ := strings.Cut(locale, ".")
	_, noArchive := os.Stat("/usr/lib/locale/locale-archive")
	_, noDirectory := os.Stat("/usr/lib/locale/" + language + ".utf8")
	return runtime.GOOS != "linux" || language == "C" || noArchive == nil || noDirectory == nil
}

func (c charset) decode(text string) string {
	if !c.bytes {
		return text
	}
	var runes []rune
	for _, b := range []byte(text) {
		runes = append(runes, rune(b))
	}
	return string(runes)
}

func (c charset) encode(text string) string {
	if !c.bytes {
		return text
	}
	var raw []byte
	for _, r := range text {
		raw = append(raw, byte(r))
	}
	return string(raw)
}

func (s *shell) characters(text string) []string {
	set := s.charsetOf(text)
	characters := strings.Split(set.decode(text), "")
	for i, c := range characters {
		characters[i] = set.encode(c)
	}
	return characters
}

// collate compares texts as the locale does.
func (s *shell) collate(a, b string) int {
	locale := s.locale("LC_COLLATE")
	if !tools.SortsAsBytes(locale, a, b) {
		s.refuse("sorting in the locale %s", locale)
	}
	return strings.Compare(a, b)
}
