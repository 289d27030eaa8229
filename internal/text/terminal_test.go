package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestControlsBecomeVisible(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "",
		`Zoë "日本" C:\x`:          `Zoë "日本" C:\x`,
		"\x1b[31mred\x1b[0m":     `\x1b[31mred\x1b[0m`,
		"a\rb\x00\x7f":           `a\rb\x00\x7f`,
		"\u009b2J":               `\u009b2J`,
		"a\u202eb\u2066c\u2028d": `a\u202eb\u2066c\u2028d`,
		"\x9b\uFFFD":             `\x9b` + "\uFFFD",
	} {
		assert.Equal(t, want, Escape(text))
		assert.Equal(t, want, Line(text))
	}
}

func TestOnlyLineEscapesLayout(t *testing.T) {
	assert.Equal(t, "a\n\tb", Escape("a\n\tb"))
	assert.Equal(t, `a\n\tb`, Line("a\n\tb"))
}
