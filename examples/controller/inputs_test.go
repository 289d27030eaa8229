package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAGitSourceIsPinnedToItsCommit(t *testing.T) {
	for source, want := range map[string]string{
		"git::https://example.com/db.git?ref=main&depth=1": "git::https://example.com/db.git?ref=abc",
		"github.com/org/db":                      "github.com/org/db?ref=abc",
		"https://example.com/db?sig=1&expires=2": "https://example.com/db?sig=1&expires=2",
		"https::https://example.com/db":          "https::https://example.com/db",
	} {
		in := inputs{Module: Module{Source: source}}
		assert.Equal(t, want, in.pinnedTo("abc").Source)
	}
}
