package release

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fetch/signature"
)

func TestOpenTofuKeyIsThePublishedOne(t *testing.T) {
	keys, err := signature.ParseKeys(openTofuKey)
	require.NoError(t, err)
	require.Equal(t, []string{"E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80"}, keys.Fingerprints())
}
