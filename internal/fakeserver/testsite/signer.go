package testsite

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Signer is a throw-away OpenPGP key.
type Signer struct {
	// Key is the armoured public key.
	Key string

	entity *openpgp.Entity
	config *packet.Config
}

// NewSigner makes a key. The config, which may be nil, can date it, make it
// expire, or with RSABits make it one that Terraform 1.5 can read.
func NewSigner(config *packet.Config) (*Signer, error) {
	s := &Signer{config: &packet.Config{}}
	if config != nil {
		*s.config = *config
	}
	if s.config.RSABits == 0 {
		s.config.Algorithm = packet.PubKeyAlgoEdDSA // far quicker to make
	}
	var err error
	if s.entity, err = openpgp.NewEntity("tfsafe test key", "", "", s.config); err != nil {
		return nil, err
	}
	s.Key, err = s.armor()
	return s, err
}

func (s *Signer) armor() (string, error) {
	var out bytes.Buffer
	block, err := armor.Encode(&out, openpgp.PublicKeyType, nil)
	if err != nil {
		return "", err
	}
	err = errors.Join(s.entity.Serialize(block), block.Close())
	return out.String() + "\n", err
}

// Renewed returns a copy of the public key that never expires.
func (s *Signer) Renewed() (string, error) {
	for name, identity := range s.entity.Identities {
		old := *identity.SelfSignature
		defer func() { *identity.SelfSignature = old }()
		identity.SelfSignature.KeyLifetimeSecs = nil
		identity.SelfSignature.CreationTime = (*packet.Config)(nil).Now()
		if err := identity.SelfSignature.SignUserId(name, s.entity.PrimaryKey, s.entity.PrivateKey, nil); err != nil {
			return "", err
		}
	}
	return s.armor()
}

// Sign returns a binary detached signature.
func (s *Signer) Sign(document []byte) ([]byte, error) {
	var out bytes.Buffer
	err := openpgp.DetachSign(&out, s.entity, bytes.NewReader(document), s.config)
	return out.Bytes(), err
}

// SHA256 returns content's digest in hexadecimal.
func SHA256(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
