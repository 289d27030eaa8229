package textfile

import (
	"encoding/binary"
	"io/fs"
	"math"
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
		asUTF16("\ufeff"+text, binary.LittleEndian),
	}
}

func TestDecodeReadsEveryEncoding(t *testing.T) {
	for _, text := range []string{"", "a = \"Zoë \U0001F600 \uFFFD\"\r\n"} {
		for _, data := range encodings(text) {
			got, err := Decode(data)
			require.NoError(t, err)
			assert.Equal(t, text, string(got))
		}
	}
}

func TestDecodeDoesNotCopyUTF8(t *testing.T) {
	data := []byte("\ufeffplain")
	got, err := Decode(data)
	require.NoError(t, err)
	assert.Same(t, &data[3], &got[0])
}

func TestDecodeNamesTheCause(t *testing.T) {
	for data, want := range map[string]string{
		"a\nZo\xeb":                 "line 2 is not valid UTF-8",
		"{\x00}\x00":                "UTF-16 without a byte order mark",
		"\xff\xfe\x00\x00{\x00\x00": "UTF-32",
		"\xff\xfea\x00b":            "cut short",
		"\xff\xfe\n\x00\x3d\xd8":    "line 2 holds half",
		"\xff\xfe\x00\xdea\x00":     "line 1 holds half",
		"\x1f\x8b\x08":              "gzip",
		"PK\x03\x04":                "saved plan",
	} {
		_, err := Decode([]byte(data))
		require.ErrorIs(t, err, fault.Invalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "vars.json")
	_, err := Read(path, 6)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(path, asUTF16("{}", binary.LittleEndian), 0o600))
	for _, limit := range []int64{6, math.MaxInt64} {
		text, err := Read(path, limit)
		require.NoError(t, err)
		assert.Equal(t, "{}", string(text))
	}

	_, err = Read(path, 5)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, path+": larger than the limit of 5 bytes")

	_, err = Read(filepath.Dir(path), 1<<20)
	require.ErrorIs(t, err, fault.Invalid)
	assert.ErrorContains(t, err, filepath.Dir(path))
}

func TestReadAllStopsAtTheLimit(t *testing.T) {
	stream := strings.NewReader(strings.Repeat("a", 2<<20))
	_, err := ReadAll(stream, 1<<20)
	require.ErrorContains(t, err, "limit of 1 MiB")
	assert.Equal(t, 1<<20-1, stream.Len())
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
		for _, encoded := range encodings(string(text)) {
			again, err := Decode(encoded)
			require.NoError(t, err)
			require.Equal(t, string(text), string(again))
		}
	})
}
