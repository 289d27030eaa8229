package tfsafe_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/install"
)

func TestPrintingAnInputShowsNoValue(t *testing.T) {
	const secret = "hunter2"
	layer := tfsafe.VarLayer{Data: []byte(secret), Vars: map[string]any{"password": secret}}
	installed := install.Config{
		Version: "1.14.9", Mirror: "https://user:" + secret + "@example.com", Credentials: map[string]string{"example.com": secret}, CLIConfigData: []byte(secret),
	}
	var printed strings.Builder
	for _, input := range []any{layer, &layer, []tfsafe.VarLayer{layer}, installed, &installed, tfsafe.Config{Install: installed}} {
		fmt.Fprintf(&printed, "%v %+v %#v %s\n", input, input, input, input)
	}
	slog.New(slog.NewJSONHandler(&printed, nil)).Info("deploying", "layer", layer, "install", installed)
	assert.Contains(t, printed.String(), "install of terraform 1.14.9")
	assert.Contains(t, printed.String(), `7 bytes, names ["password"]`)
	for _, form := range []string{secret, "104 117 110", "0x68, 0x75", "aHVudGVy"} {
		assert.NotContains(t, printed.String(), form)
	}
}
