// Package signature checks signed lists of checksums.
package signature

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/tfsafe/tfsafe/internal/fetch/execformat"
)

const blockStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// ErrExpired marks a signature that is right, but out of date or by a key that is.
var ErrExpired = errors.New("expired")

// Keys are trusted OpenPGP public keys.
type Keys struct{ entities openpgp.EntityList }

// ParseKeys reads every armoured block in text, where the OpenPGP library reads
// only the first. Of several copies of a key, the one signed last wins.
func ParseKeys(text string) (*Keys, error) {
	var lines []string
	for line := range strings.Lines(text) { // YAML indents, and Windows adds returns
		lines = append(lines, strings.TrimSpace(line))
	}
	keys := &Keys{}
	for _, block := range strings.Split(strings.Join(lines, "\n"), blockStart)[1:] {
		entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader(blockStart + block))
		if err != nil {
			return nil, fmt.Errorf("a key block cannot be read: %w", err)
		}
		for _, entity := range entities {
			keys.add(entity)
		}
	}
	if len(keys.entities) == 0 {
		return nil, errors.New("no " + blockStart + " was found")
	}
	return keys, nil
}

func (k *Keys) add(entity *openpgp.Entity) {
	i := slices.IndexFunc(k.entities, func(e *openpgp.Entity) bool {
		return bytes.Equal(e.PrimaryKey.Fingerprint, entity.PrimaryKey.Fingerprint)
	})
	if i < 0 {
		k.entities = append(k.entities, entity)
		return
	}
	// A revocation holds whichever copy carries it.
	revocations := slices.Concat(k.entities[i].Revocations, entity.Revocations)
	if lastSigned(entity).After(lastSigned(k.entities[i])) {
		k.entities[i] = entity
	}
	k.entities[i].Revocations = revocations
}

func lastSigned(entity *openpgp.Entity) (last time.Time) {
	if self, _ := entity.PrimarySelfSignature(); self != nil {
		last = self.CreationTime
	}
	for _, subkey := range entity.Subkeys {
		if subkey.Sig.CreationTime.After(last) {
			last = subkey.Sig.CreationTime
		}
	}
	return last
}

// Fingerprints returns each primary key's fingerprint in upper-case hexadecimal.
func (k *Keys) Fingerprints() []string {
	prints := make([]string, len(k.entities))
	for i, entity := range k.entities {
		prints[i] = fmt.Sprintf("%X", entity.PrimaryKey.Fingerprint)
	}
	return prints
}

// Armor returns the keys as a single block.
func (k *Keys) Armor() (string, error) {
	var out strings.Builder
	block, err := armor.Encode(&out, openpgp.PublicKeyType, nil)
	if err != nil {
		return "", err
	}
	for _, entity := range k.entities {
		err = errors.Join(err, entity.Serialize(block))
	}
	err = errors.Join(err, block.Close())
	return out.String(), err
}

// Verify checks a binary detached signature of document.
func (k *Keys) Verify(document, signature []byte) error {
	sig, signer, err := openpgp.VerifyDetachedSignature(k.entities, bytes.NewReader(document), bytes.NewReader(signature), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrKeyExpired) && signer != nil:
		return fmt.Errorf("the signing key %X %w on %s", signer.PrimaryKey.Fingerprint, ErrExpired,
			expiry(signer, *sig.IssuerKeyId).UTC().Format(time.DateOnly))
	case errors.Is(err, pgperrors.ErrSignatureExpired) && signer != nil:
		return fmt.Errorf("the signature, or the certificate of the key %X, has %w or is dated after this host's clock", signer.PrimaryKey.Fingerprint, ErrExpired)
	case len(signature) == 0 || signature[0]&0x80 == 0: // every packet starts with that bit
		return fmt.Errorf("the signature is %s, not a binary OpenPGP signature", execformat.Describe(signature))
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Errorf("the signature is not by a trusted key (%s)", strings.Join(k.Fingerprints(), ", "))
	default:
		return fmt.Errorf("the signature does not match: %w", err)
	}
}

// expiry returns the earlier end of the primary key and the subkey that signed.
func expiry(signer *openpgp.Entity, keyID uint64) time.Time {
	end := time.Now()
	consider := func(created time.Time, seconds *uint32) {
		if seconds != nil && *seconds > 0 {
			if t := created.Add(time.Duration(*seconds) * time.Second); t.Before(end) {
				end = t
			}
		}
	}
	if self, _ := signer.PrimarySelfSignature(); self != nil {
		consider(signer.PrimaryKey.CreationTime, self.KeyLifetimeSecs)
	}
	for _, subkey := range signer.Subkeys {
		if subkey.PublicKey.KeyId == keyID {
			consider(subkey.PublicKey.CreationTime, subkey.Sig.KeyLifetimeSecs)
		}
	}
	return end
}

// Checksum finds a file's SHA-256, in lower case, in the output of sha256sum.
func Checksum(sums []byte, filename string) (string, bool) {
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(line)
		if len(fields) != 2 || strings.TrimPrefix(fields[1], "*") != filename {
			continue
		}
		if sum, err := hex.DecodeString(fields[0]); err == nil && len(sum) == 32 {
			return hex.EncodeToString(sum), true
		}
	}
	return "", false
}
