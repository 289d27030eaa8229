package gateway

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfsafe/tfsafe/internal/terraform/wire"
)

// replyValue is the field in which some replies have a value, and valuePacked that of the value in MessagePack.
const (
	replyValue  protowire.Number = 1
	valuePacked protowire.Number = 1
)

// readingCalls are the only calls that a replay sends. Each maps to whether its reply has a value.
var readingCalls = map[string]bool{
	"GetMetadata":                false,
	"GetFunctions":               false,
	"PrepareProviderConfig":      true,
	"ValidateProviderConfig":     false,
	"ValidateResourceTypeConfig": false,
	"ValidateResourceConfig":     false,
	"ValidateDataSourceConfig":   false,
	"ValidateDataResourceConfig": false,
	"ValidateActionConfig":       false,
	"Configure":                  false,
	"ConfigureProvider":          false,
	"UpgradeResourceIdentity":    false,
	"UpgradeResourceState":       true,
	"ReadResource":               true,
	"ReadDataSource":             true,
	"PlanResourceChange":         true,
	"CallFunction":               true,
}

func onlyReads(method string) bool {
	_, listed := readingCalls[path.Base(method)]
	return listed
}

// digestOfReply is the same for replies that mean the same to Terraform, and empty for a call that has
// failed. The bytes alone would not do: providers write maps and diagnostics in a random order.
func digestOfReply(method string, reply frame, err error) string {
	if !completed(err) {
		return ""
	}
	if err != nil {
		return "unimplemented"
	}
	var fields []wire.Message
	err = wire.Message(reply).Each(func(f wire.Field) {
		if f.Number == replyValue && readingCalls[path.Base(method)] {
			f.Whole = wire.Message{}.With(replyValue, withSortedMaps(f.Value))
		}
		fields = append(fields, f.Whole)
	})
	if err != nil {
		return ""
	}
	slices.SortFunc(fields, func(a, b wire.Message) int { return bytes.Compare(a, b) })
	sum := sha256.Sum256(slices.Concat(fields...))
	return hex.EncodeToString(sum[:])
}

// withSortedMaps returns a value that it cannot read as it is.
func withSortedMaps(value wire.Message) wire.Message {
	packed := bytes.NewReader(value.Get(valuePacked))
	sorted, err := sortMaps(msgpack.NewDecoder(packed))
	if err != nil || packed.Len() > 0 {
		return value
	}
	return value.Without(valuePacked).With(valuePacked, sorted)
}

// sortMaps reads one value, and encodes it again with the entries of each map in order.
func sortMaps(decoder *msgpack.Decoder) ([]byte, error) {
	code, err := decoder.PeekCode()
	if err != nil {
		return nil, err
	}
	var sorted bytes.Buffer
	var items [][]byte
	switch {
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		items, err = readItems(decoder, decoder.DecodeMapLen, 2)
		slices.SortFunc(items, bytes.Compare)
		_ = msgpack.NewEncoder(&sorted).EncodeMapLen(len(items)) // A buffer takes every write.
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		items, err = readItems(decoder, decoder.DecodeArrayLen, 1)
		_ = msgpack.NewEncoder(&sorted).EncodeArrayLen(len(items))
	default:
		return decoder.DecodeRaw()
	}
	return append(sorted.Bytes(), slices.Concat(items...)...), err
}

// readItems reads the items of a map or an array, each of which is so many values.
func readItems(decoder *msgpack.Decoder, readLength func() (int, error), valuesInItem int) ([][]byte, error) {
	length, err := readLength()
	if err != nil {
		return nil, err
	}
	var items [][]byte
	for range length {
		var item []byte
		for range valuesInItem {
			value, err := sortMaps(decoder)
			if err != nil {
				return nil, err
			}
			item = append(item, value...)
		}
		items = append(items, item)
	}
	return items, nil
}
