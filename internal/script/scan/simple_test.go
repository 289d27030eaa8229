package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyACommandOfKnownToolsIsSimple(t *testing.T) {
	for command, simple := range map[string]bool{
		"echo " + unknown + " > file; until [ -e x ]; do sleep 1; done": true,
		"A=1; cd a && exec rm b":   true,
		"terraform apply":          false,
		"make":                     false,
		"./echo":                   false,
		"echo $(tofu output)":      false,
		"exec terraform":           false,
		"env terraform":            false,
		"echo a | xargs terraform": false,
		"eval \"$A\"":              false,
		". ./functions":            false,
		"cd a; " + unknown:         false,
		"echo (":                   false,
	} {
		assert.Equal(t, simple, isSimple([]string{"/bin/sh", "-c", command}), command)
	}
	assert.False(t, isSimple([]string{"python3", "-c", "exit"}))
}
