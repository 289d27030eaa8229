package testenv

import (
	"bytes"
	"compress/gzip"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Recompress unzips gzipped data, and pipes it through a program such as xz.
func Recompress(t testing.TB, gzipped []byte, program string) []byte {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	cmd := exec.Command(path)
	cmd.Stdin, err = gzip.NewReader(bytes.NewReader(gzipped))
	require.NoError(t, err)
	output, err := cmd.Output()
	require.NoError(t, err)
	return output
}
