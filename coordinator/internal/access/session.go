package access

import (
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
)

const (
	// The prefix makes a browser keep the cookie to this host and to HTTPS.
	cookieName   = "__Host-drover-session"
	sessionPath  = "/v1/session"
	sessionTime  = 12 * time.Hour
	mostSessions = 20
)

type session struct {
	Hash    hash      `json:"hash"`
	Expires time.Time `json:"expires"`
}

func sessionSecret(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

func bySession(s *store.State, secret string, now time.Time) (*token, error) {
	wanted := hashOf(secret)
	return find(s, now, func(t *token) bool {
		return slices.ContainsFunc(t.Sessions, func(s session) bool { return s.Hash == wanted && now.Before(s.Expires) })
	})
}

func setCookie(w http.ResponseWriter, secret string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: secret, Path: "/", MaxAge: int(lasts / time.Second),
		HttpOnly: true, Secure: true, SameSite: http.SameSiteStrictMode,
	})
}

// signIn takes the token as a bearer token or in the body.
func (g *Guard) signIn(w http.ResponseWriter, r *http.Request) (err error) {
	in := api.SignIn{Token: web.Bearer(r)}
	if in.Token == "" {
		if in, err = web.Read[api.SignIn](w, r); err != nil {
			return err
		}
	}
	secret, now := rand.Text(), time.Now()
	var caller *token
	err = g.Store.Update(r.Context(), func(tx *store.Tx) (err error) {
		if caller, err = byToken(tx.State, in.Token, now); err != nil {
			return err
		}
		if err := g.rate.Allow(string(caller.Name)); err != nil {
			return err
		}
		tokens.Edit(tx, caller.Name, func(t *token) {
			t.Sessions = append(t.Sessions[max(len(t.Sessions)+1-mostSessions, 0):], session{Hash: hashOf(secret), Expires: now.Add(sessionTime)})
		})
		return nil
	})
	if err != nil {
		return err
	}
	setCookie(w, secret, sessionTime)
	web.Reply(w, caller.AccessToken, nil)
	return nil
}

func (g *Guard) signOut(w http.ResponseWriter, r *http.Request) error {
	secret := sessionSecret(r)
	err := g.Store.Update(r.Context(), func(tx *store.Tx) error {
		// A session that has ended already needs no ending.
		if caller, _ := bySession(tx.State, secret, time.Now()); caller != nil {
			tokens.Edit(tx, caller.Name, func(t *token) {
				t.Sessions = slices.DeleteFunc(t.Sessions, func(s session) bool { return s.Hash == hashOf(secret) })
			})
		}
		return nil
	})
	if err != nil {
		return err
	}
	setCookie(w, "", -time.Second)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
