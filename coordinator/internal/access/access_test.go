package access

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const counters store.Table[string, int] = "counters"

type bench struct {
	*testing.T
	*Guard
	admin string
	// afterCount runs between the commit of POST /v1/count and its reply.
	afterCount func() error
}

func guarded(t *testing.T, test func(*bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, storeErr := store.OpenInMemory()
		key, keyErr := seal.NewKey(seal.Generate())
		if err := errors.Join(storeErr, keyErr, s.CatchUp(t.Context())); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Close() })
		mux := http.NewServeMux()
		a := rest.New(mux)
		b := &bench{T: t, afterCount: func() error { return nil }}
		b.Guard = NewGuard(Config{Store: s, Key: key, Next: mux, Effect: func(r *http.Request) rest.Effect { return rest.EffectOf(a, mux, r) }})
		Register(a, s)
		nothing := func(context.Context, *rest.None) (string, error) { return "", nil }
		rest.Handle(a, rest.Route{ID: "plan", Method: http.MethodPost, Path: "/v1/plan", ReadOnly: true}, nothing)
		rest.Handle(a, rest.Route{ID: "backup", Method: http.MethodGet, Path: "/v1/backup", AdminOnly: true}, nothing)
		rest.Handle(a, rest.Route{ID: "count", Method: http.MethodPost, Path: "/v1/count"}, func(ctx context.Context, _ *rest.None) (int, error) {
			count, err := s.Decide(ctx, func(tx *store.Tx) (int, error) {
				count := counters.Len(tx.State) + 1
				counters.Put(tx, fmt.Sprint(count), &count)
				return count, nil
			})
			return count, errors.Join(err, b.afterCount())
		})
		issued, err := s.Decide(t.Context(), func(tx *store.Tx) (api.IssuedToken, error) {
			return Issue(tx, api.AccessTokenSpec{Name: "admin", Role: api.Admin, TTL: new(api.Duration)}, time.Now())
		})
		if err != nil {
			t.Fatal(err)
		}
		b.admin = bearer(issued.Token)
		test(b)
	})
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (b *bench) send(request, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(b.Context(), method, "https://drover.test"+path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	b.ServeHTTP(w, r)
	return w
}

func (b *bench) expect(status int, request, body string, headers ...string) *httptest.ResponseRecorder {
	b.Helper()
	w := b.send(request, body, headers...)
	if w.Code != status {
		b.Fatalf("%s = %d %s, want %d", request, w.Code, w.Body, status)
	}
	return w
}

func (b *bench) issue(spec string, headers ...string) string {
	b.Helper()
	var issued api.IssuedToken
	if err := json.Unmarshal(b.expect(200, "POST /v1/access-tokens", spec, append(headers, b.admin)...).Body.Bytes(), &issued); err != nil {
		b.Fatal(err)
	}
	return issued.Token
}

func TestViewersOnlyRead(t *testing.T) {
	guarded(t, func(b *bench) {
		viewer := bearer(b.issue(`{"name": "ann"}`))
		if who := b.expect(200, "GET /v1/whoami", "", viewer).Body.String(); !strings.Contains(who, `"name":"ann","role":"viewer"`) {
			b.Errorf("whoami = %s", who)
		}
		b.expect(200, "POST /v1/plan", "", viewer)
		for _, request := range []string{"POST /v1/count", "POST /v1/access-tokens", "DELETE /v1/access-tokens/ann", "PUT /v1/plan", "GET /v1/backup", "HEAD /v1/backup"} {
			b.expect(403, request, "", viewer)
		}
		b.expect(200, "GET /v1/backup", "", b.admin)
		b.expect(401, "GET /v1/whoami", "")
		b.expect(401, "GET /v1/whoami", "", bearer("drv_wrong"))
	})
}

func TestTokensEnd(t *testing.T) {
	guarded(t, func(b *bench) {
		brief, revoked := bearer(b.issue(`{"name": "brief", "role": "admin", "ttl": "1h"}`)), bearer(b.issue(`{"name": "revoked"}`))
		b.expect(409, "POST /v1/access-tokens", `{"name": "brief"}`, b.admin)
		b.expect(422, "POST /v1/access-tokens", `{"name": "=cmd()", "role": "root"}`, b.admin)
		b.expect(200, "DELETE /v1/access-tokens/revoked", "", brief)
		b.expect(401, "GET /v1/whoami", "", revoked)
		time.Sleep(time.Hour)
		b.expect(401, "GET /v1/whoami", "", brief)
		// The other admin has expired, so this would lock everybody out.
		b.expect(409, "DELETE /v1/access-tokens/admin", "", b.admin)
	})
}

func TestSessions(t *testing.T) {
	guarded(t, func(b *bench) {
		token := b.issue(`{"name": "ann", "role": "admin"}`)
		signIn := func() string {
			set := b.expect(200, "POST /v1/session", `{"token": "`+token+`"}`).Header().Get("Set-Cookie")
			for _, part := range []string{"__Host-", "; Path=/", "; HttpOnly", "; Secure", "; SameSite=Strict"} {
				if !strings.Contains(set, part) || strings.Contains(set, token) {
					b.Fatalf("cookie %q lacks %q, or holds the token", set, part)
				}
			}
			return "Cookie: " + strings.Split(set, ";")[0]
		}
		b.expect(401, "POST /v1/session", `{"token": "drv_wrong"}`)
		b.expect(403, "POST /v1/session", `{"token": "`+token+`"}`, "Sec-Fetch-Site: cross-site")
		cookie := signIn()
		b.expect(200, "POST /v1/count", "", cookie, "Sec-Fetch-Site: same-origin")
		b.expect(403, "POST /v1/count", "", cookie, "Sec-Fetch-Site: same-site")
		b.expect(403, "POST /v1/count", "", cookie, "Origin: https://other.test")
		b.expect(204, "DELETE /v1/session", "", cookie)
		b.expect(401, "GET /v1/whoami", "", cookie)

		cookie = signIn()
		time.Sleep(sessionTime)
		b.expect(401, "GET /v1/whoami", "", cookie)

		cookie = signIn()
		b.expect(200, "DELETE /v1/access-tokens/ann", "", b.admin)
		b.issue(`{"name": "ann", "role": "admin"}`)
		b.expect(401, "GET /v1/whoami", "", cookie)
	})
}

func TestARepeatedWriteIsCarriedOutOnce(t *testing.T) {
	guarded(t, func(b *bench) {
		b.afterCount = func() error { time.Sleep(time.Second); return nil }
		var repeats sync.WaitGroup
		for range 5 {
			repeats.Go(func() {
				if w := b.send("POST /v1/count", "", b.admin, "Idempotency-Key: one"); w.Code != 200 || w.Body.String() != "1\n" {
					b.Errorf("reply = %d %q, want the first one's", w.Code, w.Body)
				}
			})
		}
		repeats.Wait()
		b.expect(422, "DELETE /v1/access-tokens/x", "", b.admin, "Idempotency-Key: one")

		b.afterCount = func() error { return store.ErrNotLeader }
		b.expect(503, "POST /v1/count", "", b.admin, "Idempotency-Key: two")
		b.expect(409, "POST /v1/count", "", b.admin, "Idempotency-Key: two")
		if count := counters.Len(b.Store.State()); count != 2 {
			b.Errorf("two requests counted %d times", count)
		}

		time.Sleep(receiptTime + time.Second)
		b.issue(`{"name": "later"}`)
		if left := receipts.Len(b.Store.State()); left != 0 {
			b.Errorf("%d receipts outlived their time", left)
		}
	})
}

func TestNoSecretIsStored(t *testing.T) {
	guarded(t, func(b *bench) {
		token := b.issue(`{"name": "ann"}`, "Idempotency-Key: one")
		if again := b.issue(`{"name": "ann"}`, "Idempotency-Key: one"); again != token {
			b.Error("a repeat got another token")
		}
		cookie := b.expect(200, "POST /v1/session", "", bearer(token)).Result().Cookies()[0].Value //nolint:bodyclose // a recorder's
		var all bytes.Buffer
		if err := b.Store.State().Encode(&all); err != nil {
			b.Fatal(err)
		}
		all.Write(b.expect(200, "GET /v1/access-tokens", "", b.admin).Body.Bytes())
		if strings.Contains(all.String(), "drv_") || strings.Contains(all.String(), cookie) {
			b.Errorf("a secret is in %s", &all)
		}
		if _, err := b.Key.Open("reply", receipts.All(b.Store.State())[0].Reply); err == nil {
			b.Error("the seal key alone opens a stored reply")
		}
	})
}

func TestAudit(t *testing.T) {
	guarded(t, func(b *bench) {
		ann := bearer(b.issue(`{"name": "ann", "role": "admin"}`))
		b.expect(200, "POST /v1/count", "", ann)
		b.expect(200, "POST /v1/plan", "", ann)
		b.expect(404, "DELETE /v1/access-tokens/nobody", "", ann)
		b.afterCount = func() error { return store.ErrNotLeader }
		b.expect(503, "POST /v1/count", "", ann)
		var got []string
		for _, e := range latest(b.Store.State(), "", 10) {
			got = append(got, fmt.Sprint(e.Token, " ", e.From, " ", e.Method, " ", e.Path, " ", e.Status, e.Changed))
		}
		want := []string{
			"ann 192.0.2.1 POST /v1/count 0 [counters/2]",
			"ann 192.0.2.1 POST /v1/count 200 [counters/1]",
			"admin 192.0.2.1 POST /v1/access-tokens 200 [accessTokens/ann]",
		}
		if !slices.Equal(got, want) {
			b.Errorf("audit log = %q, want %q", got, want)
		}

		err := b.Store.Update(b.Context(), func(tx *store.Tx) error {
			for range mostAudited {
				audit.Put(tx, nextAuditKey(tx), &api.AuditEntry{})
			}
			return nil
		})
		if kept := audit.Len(b.Store.State()); err != nil || kept != mostAudited {
			b.Errorf("%d entries are kept (%v), want %d", kept, err, mostAudited)
		}
	})
}

func TestLimits(t *testing.T) {
	guarded(t, func(b *bench) {
		b.expect(413, "POST /v1/access-tokens", `{"name": "`+strings.Repeat("a", 1<<20)+`"}`, b.admin)
		b.expect(413, "POST /v1/session", strings.Repeat(" ", 1<<20+1))
		if w := b.expect(422, "POST /v1/access-tokens", strings.Repeat("[", 100), b.admin); !strings.Contains(w.Body.String(), "nests deeper") {
			b.Errorf("refusal = %s", w.Body)
		}
		busy := bearer(b.issue(`{"name": "busy"}`))
		for range 5000 {
			b.expect(200, "GET /v1/whoami", "", busy)
		}
		b.expect(429, "GET /v1/whoami", "", busy)
		b.expect(200, "GET /v1/whoami", "", b.admin)
		time.Sleep(time.Second)
		b.expect(200, "GET /v1/whoami", "", busy)
	})
}
