package redact

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
)

// Key is a secret text that encrypts data, so that only those who have the same text can
// read it. The empty key leaves data as it is.
type Key string

// Seal returns the data encrypted.
func (k Key) Seal(plain []byte) []byte {
	if k == "" {
		return plain
	}
	return k.cipher().Seal(nil, nil, plain, nil)
}

// Open undoes Seal. It fails for another key, and for data that is damaged.
func (k Key) Open(data []byte) ([]byte, error) {
	if k == "" {
		return data, nil
	}
	return k.cipher().Open(nil, nil, data, nil)
}

func (k Key) cipher() cipher.AEAD {
	sum := sha256.Sum256([]byte(k))
	block, _ := aes.NewCipher(sum[:])             // the key has a valid size
	gcm, _ := cipher.NewGCMWithRandomNonce(block) // the cipher is AES
	return gcm
}
