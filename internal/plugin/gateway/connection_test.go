package gateway

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoConnectionLacksBothTLSAndAPrivateDirectory(t *testing.T) {
	shared := t.TempDir()
	require.NoError(t, os.Chmod(shared, 0o755))
	for handshake, want := range map[string]string{
		"1|6|tcp|nowhere|grpc|":                                  "does not serve on a Unix socket",
		"1|6|unix|" + filepath.Join(shared, "plugin") + "|grpc|": "needs TLS",
	} {
		_, err := access{Handshake: handshake}.connect()
		assert.ErrorContains(t, err, want)
	}
}
