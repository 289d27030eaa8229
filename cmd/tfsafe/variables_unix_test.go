//go:build unix

package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEmptyPipeOfVariablesIsRefused(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, writer.Close())
	_, err = variableLayers([]variableFlag{{file: os.DevNull}, {file: fmt.Sprint("/dev/fd/", reader.Fd())}})
	require.ErrorContains(t, err, "nothing was written")
}
