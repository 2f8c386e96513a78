// Package seal encrypts the secrets that go into the store, with a key that stays outside it.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"drover.dev/drover/pkg/documents"
)

// KeySize is the length of a key in bytes.
const KeySize = 32

// Sealed is a secret that only the key opens.
type Sealed []byte

// Purpose binds a secret to its place, so that one cannot be passed off as another.
type Purpose string

// Key seals and opens secrets.
type Key struct {
	raw  []byte
	aead cipher.AEAD
}

// Generate returns the bytes of a new key.
func Generate() []byte {
	raw := make([]byte, KeySize)
	_, _ = rand.Read(raw) // never fails
	return raw
}

// NewKey wraps the bytes of a key.
func NewKey(raw []byte) (*Key, error) {
	if len(raw) != KeySize {
		return nil, fmt.Errorf("the seal key has %d bytes instead of %d: restore the file from your copy", len(raw), KeySize)
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{raw: raw, aead: aead}, err
}

// ReadKey reads a key from a file that holds its Text.
func ReadKey(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the seal key: %w", err)
	}
	defer file.Close()
	// The file may have been through a password manager and an editor.
	text, err := documents.Text(path, file)
	if err != nil {
		return nil, err
	}
	raw, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(raw) != KeySize {
		return nil, fmt.Errorf("%s is not a seal key, which is %d hexadecimal digits: use a copy of a coordinator's seal.key", path, 2*KeySize)
	}
	return NewKey(raw)
}

// Text returns the key as a line that can be kept in a password manager.
func (k *Key) Text() []byte { return []byte(hex.EncodeToString(k.raw) + "\n") }

// Seal encrypts a secret.
func (k *Key) Seal(purpose Purpose, secret []byte) Sealed {
	return k.aead.Seal(nil, nil, secret, []byte(purpose)) //nolint:gosec // this AEAD draws its own nonce
}

// Open decrypts what Seal made for the same purpose.
func (k *Key) Open(purpose Purpose, sealed Sealed) ([]byte, error) {
	secret, err := k.aead.Open(nil, nil, sealed, []byte(purpose))
	if err != nil {
		return nil, errors.New("the seal key does not open this data: use the seal.key that belongs to it")
	}
	return secret, nil
}

// Derive returns a secret that is always the same for one purpose, so that it need not be stored.
func (k *Key) Derive(purpose Purpose) string { return hex.EncodeToString(k.expand(purpose, 20)) }

// Seed returns KeySize secret bytes that are always the same for one purpose, and tell nothing of Derive's.
func (k *Key) Seed(purpose Purpose) []byte { return k.expand("seed "+purpose, KeySize) }

// Subkey returns the key for one purpose. Where the purpose is itself a secret, it takes both to open what is sealed.
func (k *Key) Subkey(purpose Purpose) *Key {
	key, err := NewKey(k.Seed("key " + purpose))
	if err != nil {
		panic(err) // only for a key of another size
	}
	return key
}

func (k *Key) expand(purpose Purpose, length int) []byte {
	secret, err := hkdf.Key(sha256.New, k.raw, nil, string(purpose), length)
	if err != nil {
		panic(err) // only for lengths that SHA-256 cannot give
	}
	return secret
}
