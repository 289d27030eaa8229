package source

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatCanNameItsRevisionIsPinned(t *testing.T) {
	commit := strings.Repeat("1a", 20)
	for source, want := range map[string]string{
		"git::https://example.com/db.git//a?ref=main&depth=1": "git::https://example.com/db.git//a?ref=" + commit,
		"github.com/org/db":                       "github.com/org/db?ref=" + commit,
		"git@example.com:db.git?sshkey=a+b/c%3D=": "git@example.com:db.git?sshkey=a+b/c%3D=&ref=" + commit,
		"https://example.com/db?sig=1&expires=2":  "https://example.com/db?sig=1&expires=2",
		"https::https://example.com/db":           "https::https://example.com/db",
		"./db":                                    "./db",
	} {
		pinned, version, ok := Pin(source, "", commit)
		assert.Equal(t, want, pinned)
		assert.Empty(t, version)
		assert.Equal(t, want != source, ok, source)
	}
	for revision, want := range map[string]string{"1.2.3-rc.1": "1.2.3-rc.1", "": "~> 1.0", commit: "~> 1.0"} {
		_, version, _ := Pin("org/db/aws", "~> 1.0", revision)
		assert.Equal(t, want, version)
	}
	_, _, ok := Pin("github.com/org/db", "", "main&sshkey=x")
	assert.False(t, ok)
}
