// Package receipt encodes what the engine must remember of a deployment to notice
// a lost state or an unresolved create, even on a machine with an empty disk.
package receipt

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/digest"
	"github.com/tfsafe/tfsafe/internal/fault"
)

const (
	prefix  = "tfsafe"
	format  = 1
	maxSize = 32 << 20
)

// Receipt holds no secret.
type Receipt struct {
	// Owner is a digest of the deployment's ID.
	Owner string `json:"o"`
	// Sequence counts the changes to the receipt, and Epoch the fresh starts.
	Sequence uint64 `json:"q"`
	Epoch    uint64 `json:"e,omitempty"`

	Backend string `json:"b,omitempty"`
	Lineage string `json:"l,omitempty"`
	Serial  uint64 `json:"s,omitempty"`
	// Objects is set if the state tracked any, so that losing it would matter.
	Objects bool `json:"n,omitempty"`
	// Providers maps addresses to the versions last used.
	Providers map[string]string `json:"p,omitempty"`

	// Run names an apply that is not known to be settled.
	Run string `json:"r,omitempty"`
	// Creates maps each address that it may have created to the fingerprint of
	// the object that was there before, if any.
	Creates map[string]string `json:"c,omitempty"`
	// Unsaved is set if the backend refused that apply's state.
	Unsaved bool `json:"u,omitempty"`
}

// Encode returns "tfsafe1.", then the JSON compressed with zlib, in URL-safe base64.
func (r Receipt) Encode() string {
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(r) // neither these types nor a buffer can fail
	_ = writer.Close()
	return prefix + strconv.Itoa(format) + "." + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// Decode reads a receipt of the deployment id. The empty text is a blank receipt.
func Decode(text, id string) (Receipt, error) {
	if text = strings.TrimSpace(text); text == "" {
		return Receipt{Owner: digest.Of(id)}, nil
	}
	damaged := fault.Invalid.Errorf("the receipt is damaged or cut short: pass it exactly as it was returned")
	head, body, _ := strings.Cut(text, ".")
	version, err := strconv.Atoi(strings.TrimPrefix(head, prefix))
	if err != nil || !strings.HasPrefix(head, prefix) {
		return Receipt{}, damaged
	}
	if version > format {
		return Receipt{}, fault.Invalid.Errorf("the receipt has format %d, and this tfsafe knows %d: upgrade it", version, format)
	}
	reader, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(body)))
	if err != nil {
		return Receipt{}, damaged
	}
	var r Receipt
	if data, err := io.ReadAll(io.LimitReader(reader, maxSize)); err != nil || json.Unmarshal(data, &r) != nil {
		return Receipt{}, damaged
	}
	if r.Owner != digest.Of(id) {
		return Receipt{}, fault.Invalid.Errorf("the receipt is another deployment's: pass the one returned for %q, "+
			"or none if this is a new ID", id)
	}
	return r, nil
}

// Newer picks between the caller's receipt and the one on disk.
func Newer(given, stored Receipt) Receipt {
	order := cmp.Compare(given.Sequence, stored.Sequence)
	switch {
	case given.Lineage != "" && given.Lineage == stored.Lineage:
		order = cmp.Or(cmp.Compare(given.Epoch, stored.Epoch), cmp.Compare(given.Serial, stored.Serial), order)
	case given.Objects && stored.Epoch <= given.Epoch:
		// Only the caller knows which of two states is the real one.
		order = 1
	}
	winner := given
	if order < 0 {
		winner = stored
	}
	winner.Sequence = max(given.Sequence, stored.Sequence)
	return winner
}
