package statestore

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"os"
)

// seal encrypts a file under a key made from a text. Only a call that has the same
// text can open it, so a file that holds a part of that text gives nothing away.
func seal(key, from, to string) error {
	plain, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, cipherFor(key).Seal(nil, nil, plain, nil), 0o600)
}

// unseal undoes seal. It fails for another key, and for a file that is damaged.
func unseal(key, from, to string) error {
	sealed, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	plain, err := cipherFor(key).Open(nil, nil, sealed, nil)
	if err != nil {
		return err
	}
	return os.WriteFile(to, plain, 0o600)
}

func cipherFor(key string) cipher.AEAD {
	sum := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(sum[:])             // the key has a valid size
	gcm, _ := cipher.NewGCMWithRandomNonce(block) // the cipher is AES
	return gcm
}
