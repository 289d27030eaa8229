package ledger

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/text"
)

const (
	prefix = "tfsafe"
	// Format 2 is format 1 with a place. It is there to be refused by the first release, which
	// would replace all that is named after the module's directory.
	format  = 2
	maxSize = 32 << 20
)

// ErrNewerFormat is for a receipt that a later release has written.
var ErrNewerFormat = fmt.Errorf("and this tfsafe knows %d", format)

// encoded is a receipt as JSON. The first release knows the keys of the first block,
// and drops the others. Without them a receipt names at least the same creates.
type encoded struct {
	Owner     string            `json:"o"`
	Sequence  uint64            `json:"q"`
	Epoch     uint64            `json:"e,omitempty"`
	Backend   string            `json:"b,omitempty"`
	Lineage   string            `json:"l,omitempty"`
	Serial    uint64            `json:"s,omitempty"`
	Objects   bool              `json:"n,omitempty"`
	Providers map[string]string `json:"p,omitempty"`
	Run       string            `json:"r,omitempty"`
	Creates   map[string]string `json:"c,omitempty"`
	Unsaved   bool              `json:"u,omitempty"`

	Inventory string   `json:"i,omitempty"`
	Gone      bool     `json:"g,omitempty"`
	Contested bool     `json:"k,omitempty"`
	Unread    bool     `json:"v,omitempty"`
	Settled   []string `json:"d,omitempty"`
	Passed    uint64   `json:"t,omitempty"`
	Offered   string   `json:"a,omitempty"`
	Place     string   `json:"w,omitempty"`
	// Runs is left out where Run, Creates and Unsaved say it all.
	Runs []Run `json:"x,omitempty"`
}

// Encode returns "tfsafe", the format and a dot, then the JSON compressed with zlib, in URL-safe base64.
func (r Receipt) Encode() string {
	e := r.firstRelease()
	e.Inventory, e.Gone, e.Settled, e.Passed, e.Offered = r.State.ObjectsDigest, r.State.Gone, r.Settled, r.TokenGeneration, r.AcceptedDigest
	e.Contested, e.Unread = r.State.MayHaveLiveWriter, r.State.NeedsRefresh
	version := 1
	if e.Place = r.Place; r.Place != "" {
		version = format
	}
	if !e.receipt().Equal(r) {
		e.Runs = r.Runs
	}
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(e) // neither these types nor a buffer can fail
	_ = writer.Close()
	return prefix + strconv.Itoa(version) + "." + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// AsFirstRelease returns what is left of the receipt once the first release has
// stored it.
func (r Receipt) AsFirstRelease() Receipt { return r.firstRelease().receipt() }

// firstRelease folds all runs into the one that the first release has room for.
func (r Receipt) firstRelease() encoded {
	e := encoded{
		Owner: r.Owner, Sequence: r.Sequence, Providers: r.Providers, Creates: map[string]string{},
		Epoch: r.State.Epoch, Backend: r.State.Backend, Lineage: r.State.Lineage, Serial: r.State.Serial, Objects: r.State.HasObjects,
	}
	for i, run := range r.Runs {
		if e.Unsaved = e.Unsaved || run.Unsaved; i == 0 {
			e.Run = run.ID
		} else {
			e.Run = text.Digest(e.Run, run.ID)
		}
		for address, create := range run.Creates {
			e.Creates[address] = cmp.Or(create.OldFingerprint, e.Creates[address])
		}
	}
	return e
}

func (e encoded) receipt() Receipt {
	r := Receipt{
		Owner: e.Owner, Sequence: e.Sequence, Providers: e.Providers, Runs: e.Runs, Settled: e.Settled, TokenGeneration: e.Passed, AcceptedDigest: e.Offered, Place: e.Place,
		State: SeenState{
			Epoch: e.Epoch, Backend: e.Backend, Lineage: e.Lineage, Serial: e.Serial, HasObjects: e.Objects,
			Gone: e.Gone, ObjectsDigest: e.Inventory, MayHaveLiveWriter: e.Contested, NeedsRefresh: e.Unread,
		},
	}
	if len(e.Runs) == 0 && e.Run != "" {
		run := Run{ID: e.Run, Unsaved: e.Unsaved, Creates: make(map[string]Create, len(e.Creates))}
		for address, before := range e.Creates {
			run.Creates[address] = Create{OldFingerprint: before}
		}
		r.Runs = []Run{run}
	}
	return r
}

// Decode reads a receipt of the deployment id. The empty text is a blank receipt.
func Decode(stored, id string) (Receipt, error) {
	if stored = strings.TrimSpace(stored); stored == "" {
		return Receipt{Owner: text.Digest(id)}, nil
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
	damaged = fmt.Errorf("%w (it has format %d)", damaged, version)
	reader, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(body)))
	if err != nil {
		return Receipt{}, damaged
	}
	var e encoded
	if data, err := io.ReadAll(io.LimitReader(reader, maxSize)); err != nil || json.Unmarshal(data, &e) != nil {
		return Receipt{}, damaged
	}
	if e.Owner != text.Digest(id) {
		return Receipt{}, fault.Invalid.Errorf("the receipt was returned for another ID than %q. If this deployment was restored or renamed, "+
			"give it the ID that it had: under a new ID, and without the receipt, all its objects would be created again", id)
	}
	return e.receipt(), nil
}
