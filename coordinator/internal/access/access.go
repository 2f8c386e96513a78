// Package access decides who may call the operator's API, carries each write out once, and records who changed what.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const (
	tokens store.Table[api.AccessTokenName, token] = "accessTokens"

	mostTokens = 1000
)

// hash is the SHA-256 of a secret. Secrets are random and long, so a slow hash would add nothing.
type hash string

func hashOf(secret string) hash {
	sum := sha256.Sum256([]byte(secret))
	return hash(hex.EncodeToString(sum[:]))
}

type token struct {
	api.AccessToken
	Hash hash `json:"hash"`
	// Sessions live here so that they end with the token.
	Sessions []session `json:"sessions,omitempty"`
}

// Issue stores a new token and returns its secret, which cannot be had again.
func Issue(tx *store.Tx, spec api.AccessTokenSpec, now time.Time) (api.IssuedToken, error) {
	spec.Default()
	if err := spec.Validate(); err != nil {
		return api.IssuedToken{}, err
	}
	for _, old := range tokens.All(tx.State) {
		if old.Expired(now) {
			tokens.Delete(tx, old.Name)
		}
	}
	if tokens.Get(tx.State, spec.Name) != nil {
		return api.IssuedToken{}, api.Errorf(http.StatusConflict, "there is a token named %s: revoke it, or choose another name", spec.Name)
	}
	if tokens.Len(tx.State) >= mostTokens {
		return api.IssuedToken{}, api.Errorf(http.StatusConflict, "there are %d tokens, which is the limit: revoke one first", mostTokens)
	}
	issued := api.IssuedToken{Name: spec.Name, Role: spec.Role, Created: now, Token: "drv_" + rand.Text()}
	if *spec.TTL != 0 {
		issued.Expires = now.Add(spec.TTL.Std())
	}
	tokens.Put(tx, spec.Name, &token{AccessToken: issued.AccessToken, Hash: hashOf(issued.Token)})
	return issued, nil
}

func revoke(tx *store.Tx, name api.AccessTokenName, now time.Time) (api.AccessToken, error) {
	revoked := tokens.Get(tx.State, name)
	if revoked == nil {
		return api.AccessToken{}, api.Errorf(http.StatusNotFound, "there is no token %q: see `drover access list`", name)
	}
	tokens.Delete(tx, name)
	if !slices.ContainsFunc(tokens.All(tx.State), func(t *token) bool { return t.Role == api.Admin && !t.Expired(now) }) {
		return api.AccessToken{}, api.Errorf(http.StatusConflict, "%s is the last admin token: create another first", name)
	}
	return revoked.AccessToken, nil
}

func find(s *store.State, now time.Time, match func(*token) bool) (*token, error) {
	all := tokens.All(s)
	i := slices.IndexFunc(all, match)
	switch {
	case i < 0:
		return nil, api.Errorf(http.StatusUnauthorized, "the token or session is missing, revoked or not valid: use the token in the coordinator's admin.yaml, or one from `drover access create`")
	case all[i].Expired(now):
		return nil, api.Errorf(http.StatusUnauthorized, "the token %s expired at %s: get a new one with `drover access create`", all[i].Name, all[i].Expires.UTC().Format(time.RFC3339))
	}
	return all[i], nil
}

func byToken(s *store.State, secret string, now time.Time) (*token, error) {
	wanted := hashOf(secret)
	return find(s, now, func(t *token) bool { return t.Hash == wanted })
}

type callerKey struct{}

// Caller returns the token with which a request under /v1 was made.
func Caller(ctx context.Context) api.AccessToken {
	caller, _ := ctx.Value(callerKey{}).(api.AccessToken)
	return caller
}
