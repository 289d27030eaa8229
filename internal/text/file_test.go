package text

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
)

func asUTF16(text string, order binary.AppendByteOrder) []byte {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func encodings(text string) [][]byte {
	return [][]byte{
		[]byte("\ufeff" + text),
		asUTF16(text, binary.LittleEndian),
		asUTF16(text, binary.BigEndian),
	}
}

func TestDecodeReadsEveryEncoding(t *testing.T) {
	for _, text := range []string{"", "a = \"Zoë \U0001F600\"\r\n"} {
		for _, data := range encodings(text) {
			got, err := Decode(data)
			require.NoError(t, err)
			assert.Equal(t, text, string(got))
		}
	}
}

func TestNoByteIsChangedSilently(t *testing.T) {
	for data, want := range map[string]string{
		"a\nZo\xeb":              "line 2 is not valid UTF-8",
		"\ufeffZo\xeb":           "line 1 is not valid UTF-8",
		"\xff\xfea\x00b":         "line 1 holds a damaged UTF-16",
		"\xff\xfe\n\x00\x3d\xd8": "line 2 holds a damaged UTF-16",
		"\xff\xfe\x00\xdea\x00":  "line 1 holds a damaged UTF-16",
	} {
		_, err := Decode([]byte(data))
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, want)
	}
	text, err := Decode([]byte("\ufeff\ufffd"))
	require.NoError(t, err)
	assert.Equal(t, "\ufffd", string(text), "in UTF-8 the replacement character is the author's own")

	text, err = Convert([]byte("\ufeffZo\xeb"))
	require.NoError(t, err)
	assert.Equal(t, "Zo\xeb", string(text))
}

func TestReadDecodesAndNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "vars.json")
	require.NoError(t, os.WriteFile(path, asUTF16("{}", binary.LittleEndian), 0o600))
	text, err := ReadFile(path, 6)
	require.NoError(t, err)
	assert.Equal(t, "{}", string(text))

	require.NoError(t, os.WriteFile(path, []byte("\xeb"), 0o600))
	_, err = ReadFile(path, 6)
	assert.ErrorContains(t, err, path+": line 1")
}

func FuzzDecode(f *testing.F) {
	for _, data := range encodings("a\r\n\U0001F600") {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(data)
		if err != nil {
			require.ErrorIs(t, err, fault.Invalid)
			return
		}
		require.True(t, utf8.Valid(text))
		if strings.ContainsRune(string(text), utf8.RuneError) {
			return // which is refused in UTF-16
		}
		for _, encoded := range encodings(string(text)) {
			again, err := Decode(encoded)
			require.NoError(t, err)
			require.Equal(t, string(text), string(again))
		}
	})
}
