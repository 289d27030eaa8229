package tools

import (
	"cmp"
	"regexp"
	"runtime"
	"strings"
	"unicode/utf8"
)

// IsUTF8 reports whether a locale reads text as UTF-8. Git's bash does when none is named.
func IsUTF8(locale string) bool {
	return strings.Contains(strings.ReplaceAll(strings.ToLower(locale), "-", ""), "utf8") || locale == "" && runtime.GOOS == "windows"
}

var punctuation = regexp.MustCompile(`[^a-z0-9]`)

// SortsAsBytes reports whether a locale is sure to order two texts as their bytes do. That of
// a language ignores case, and depending on the system punctuation too.
func SortsAsBytes(locale, a, b string) bool {
	if locale == "" || locale == "C" || locale == "POSIX" || strings.HasPrefix(locale, "C.") || a == b {
		return true
	}
	order := strings.Compare(a, b)
	lowerA := strings.ToLower(a)
	lowerB := strings.ToLower(b)
	byLetters := strings.Compare(punctuation.ReplaceAllString(lowerA, ""), punctuation.ReplaceAllString(lowerB, ""))
	byPunctuation := strings.Compare(punctuation.ReplaceAllString(lowerA, " "), punctuation.ReplaceAllString(lowerB, " "))
	return isASCII(a+b) && byLetters == order && byPunctuation == order
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}

func (t *tool) locale(category string) string {
	return cmp.Or(t.getenv("LC_ALL"), t.getenv(category), t.getenv("LANG"))
}

// checkOrder refuses lines that the locale might have sorted otherwise.
func (t *tool) checkOrder(sorted []string) error {
	locale := t.locale("LC_COLLATE")
	for i := 1; i < len(sorted); i++ {
		if !SortsAsBytes(locale, sorted[i-1], sorted[i]) {
			return t.unsupported("of this text in the locale %s", locale)
		}
	}
	return nil
}

var (
	// usesClasses matches an expression for which UTF-8 has more letters than Go knows.
	usesClasses = regexp.MustCompile(`\[:(alpha|alnum|upper|lower|punct|print|graph):|\\[wWbB]`)
	// countsCharacters matches one that takes a single character, which in the C locale is a byte.
	countsCharacters = regexp.MustCompile(`(^|[^\\])(\.|\[\^[^]]*\])([^*+]|$)`)
)

// dependsOnLocale reports whether an expression may match otherwise in text that is not ASCII.
func (t *tool) dependsOnLocale(expr string) bool {
	if IsUTF8(t.locale("LC_CTYPE")) {
		return usesClasses.MatchString(expr)
	}
	return countsCharacters.MatchString(expr)
}
