// Package access decides who may call the operator's API.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"drover.dev/drover/coordinator/internal/store"
)

// hash is the SHA-256 of a token. Tokens are random and long, so a slow hash would add nothing.
type hash string

const tokens store.Table[hash, Token] = "accessTokens"

// Token is what is stored of a bearer token.
type Token struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func hashOf(secret string) hash {
	sum := sha256.Sum256([]byte(secret))
	return hash(hex.EncodeToString(sum[:]))
}

// Issue stores a new token and returns its secret, which cannot be had again.
func Issue(tx *store.Tx, name string, now time.Time) string {
	secret := "drv_" + rand.Text()
	tokens.Put(tx, hashOf(secret), &Token{Name: name, Created: now})
	return secret
}

// Find returns the token with this secret, or nil.
func Find(s *store.State, secret string) *Token { return tokens.Get(s, hashOf(secret)) }
