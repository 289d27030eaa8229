package cliconfig

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func TestADeepFileIsRefusedBeforeItIsParsed(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"cli.tfrc": "a = " + strings.Repeat("[", 500_000)})
	assert.ErrorContains(t, new(Config).read(filepath.Join(dir, "cli.tfrc")), "nested more than 1000 deep")
}
