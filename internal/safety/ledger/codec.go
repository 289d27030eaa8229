package ledger

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
	"github.com/tfsafe/tfsafe/internal/upgrade"
)

const (
	prefix = "tfsafe"
	// format must rise with each new key, since an older reader would drop that key unnoticed.
	format = 3
	// maxSize bounds the JSON that a receipt unpacks to.
	maxSize = 32 << 20
)

// ErrNewerFormat is for a receipt whose format is newer than this code.
var ErrNewerFormat = fmt.Errorf("and this tfsafe knows %d", format)

// flatReceipt is a receipt as JSON, where the keys of its State stand beside its own.
type flatReceipt struct {
	Receipt
	SeenState
}

// Encode returns "tfsafe", the format and a dot, then the JSON compressed with zlib, in URL-safe base64.
func (r Receipt) Encode() string {
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(flatReceipt{r, r.State}) // Neither these types nor a buffer can fail.
	_ = writer.Close()
	return prefix + strconv.Itoa(format) + "." + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// Decode reads a receipt of the deployment id. The empty text is a blank receipt.
func Decode(stored, id string) (Receipt, error) {
	receipt, err := decode(stored)
	switch {
	case err != nil:
		return Receipt{}, err
	case strings.TrimSpace(stored) == "":
		return Receipt{Owner: text.Digest(id)}, nil
	case receipt.Owner != text.Digest(id):
		return Receipt{}, fault.Invalid.Errorf("the receipt was returned for another ID than %q. If this deployment was restored or renamed, "+
			"give it the ID that it had: under a new ID, and without the receipt, all its objects would be created again", id)
	}
	return receipt, nil
}

// decode reads any deployment's receipt.
func decode(stored string) (Receipt, error) {
	stored = strings.TrimSpace(stored)
	if stored == "" {
		return Receipt{}, nil
	}
	damaged := fault.Invalid.Errorf("the receipt is damaged or cut short: pass it exactly as it was returned")
	head, body, _ := strings.Cut(stored, ".")
	version, err := strconv.Atoi(strings.TrimPrefix(head, prefix))
	if err != nil || !strings.HasPrefix(head, prefix) {
		return Receipt{}, damaged
	}
	if version > format {
		return Receipt{}, fault.Invalid.Errorf("the receipt has format %d, %w: upgrade it", version, ErrNewerFormat)
	}
	receipt, err := unpack(body)
	if err != nil {
		return Receipt{}, fmt.Errorf("%w (it has format %d)", damaged, version)
	}
	return receipt, nil
}

// unpack reads the part of a receipt that follows the dot.
func unpack(body string) (Receipt, error) {
	reader, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(body)))
	if err != nil {
		return Receipt{}, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxSize))
	if err != nil {
		return Receipt{}, err
	}
	var flat flatReceipt
	err = json.Unmarshal(upgrade.Receipt(data), &flat)
	flat.State = flat.SeenState
	return flat.Receipt, err
}
