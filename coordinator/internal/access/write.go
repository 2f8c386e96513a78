package access

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
)

const (
	receipts store.Table[hash, receipt] = "receipts"

	// Receipts outlast any client's retries, within these bounds.
	receiptTime  = 15 * time.Minute
	mostReceipts = 5000
	longestReply = 64 << 10
)

// receipt says that a request has changed something. It is committed together with the change.
type receipt struct {
	At time.Time `json:"at"`
	// Request tells a repeat from another request with the same ID.
	Request hash `json:"request"`
	// Reply may hold a new token. It opens only with the caller's own secret, which is not stored.
	Reply seal.Sealed `json:"reply,omitempty"`
}

// reply holds back a handler's answer until it has been recorded.
type reply struct {
	Status  int         `json:"status"`
	Headers http.Header `json:"headers"`
	Body    []byte      `json:"body"`
}

func (r *reply) Header() http.Header    { return r.Headers }
func (r *reply) WriteHeader(status int) { r.Status = status }

func (r *reply) Write(data []byte) (int, error) {
	r.Body = append(r.Body, data...)
	return len(data), nil
}

func (r *reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Headers)
	w.WriteHeader(r.Status)
	_, _ = bytes.NewReader(r.Body).WriteTo(w) // the caller has hung up
}

// write is one request that may change something.
type write struct {
	id      hash
	key     *seal.Key
	receipt receipt
	// identified is set if the caller gave an ID, and so may ask again.
	identified bool
	entry      api.AuditEntry
	// audit is the entry's key, once a change has been staged.
	audit auditKey
}

func (g *Guard) write(w http.ResponseWriter, r *http.Request, secret string) error {
	id, now := r.Header.Get(api.HeaderRequestID), time.Now()
	wr := &write{
		identified: id != "", receipt: receipt{At: now, Request: hashOf(r.Method + " " + r.URL.RequestURI())},
		entry: api.AuditEntry{At: now, Token: Caller(r.Context()).Name, From: web.From(r), Method: r.Method, Path: shorten(r.URL.RequestURI())},
	}
	if id == "" {
		id = rand.Text()
	}
	wr.id, wr.key = hashOf(secret+" "+id), g.Key.Subkey(seal.Purpose("reply "+secret+" "+id))
	release, err := g.claim(r.Context(), wr.id)
	if err != nil {
		return err
	}
	defer release()
	if earlier := receipts.Get(g.Store.State(), wr.id); earlier != nil {
		return wr.repeat(w, earlier)
	}
	answer := &reply{Status: http.StatusOK, Headers: http.Header{}}
	ctx := context.WithValue(store.WithRider(r.Context(), wr.record), entryKey{}, wr.entry)
	g.Next.ServeHTTP(answer, r.WithContext(ctx))
	// After a 503 it is open whether the change was committed. If it was, so was its receipt.
	if answer.Status < http.StatusBadRequest || wr.audit != "" && answer.Status < http.StatusServiceUnavailable {
		g.conclude(context.WithoutCancel(r.Context()), wr, answer)
	}
	answer.send(w)
	return nil
}

// claim makes a repeat wait for the first try to end.
func (g *Guard) claim(ctx context.Context, id hash) (release func(), err error) {
	done := make(chan struct{})
	for {
		g.mu.Lock()
		other := g.running[id]
		if other == nil {
			g.running[id] = done
		}
		g.mu.Unlock()
		if other == nil {
			return func() {
				g.mu.Lock()
				defer g.mu.Unlock()
				delete(g.running, id)
				close(done)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (wr *write) repeat(w http.ResponseWriter, earlier *receipt) error {
	if earlier.Request != wr.receipt.Request {
		return api.Errorf(http.StatusUnprocessableEntity, "this %s was used for another request: make a new one for each", api.HeaderRequestID)
	}
	var answer reply
	if plain, err := wr.key.Open("reply", earlier.Reply); err != nil || json.Unmarshal(plain, &answer) != nil {
		return api.ErrReplyLost
	}
	answer.send(w)
	return nil
}

// record rides on each commit that the handler makes.
func (wr *write) record(tx *store.Tx) {
	wr.entry.Changed = append(wr.entry.Changed, tx.Touched()...)
	wr.entry.Changed = wr.entry.Changed[:min(len(wr.entry.Changed), mostChanged)]
	if wr.audit == "" {
		wr.audit = nextAuditKey(tx)
	}
	audit.Put(tx, wr.audit, &wr.entry)
	if wr.identified {
		receipts.Put(tx, wr.id, &wr.receipt)
	}
}

// conclude records the reply. The change stands whether or not this works.
func (g *Guard) conclude(ctx context.Context, wr *write, answer *reply) {
	wr.entry.Status = answer.Status
	if plain, err := json.Marshal(answer); err == nil && len(plain) <= longestReply {
		wr.receipt.Reply = wr.key.Seal("reply", plain)
	}
	err := g.Store.Update(ctx, func(tx *store.Tx) error {
		wr.record(tx)
		forgetReceipts(tx, wr.receipt.At)
		return nil
	})
	e := wr.entry
	slog.Info("audit", "token", e.Token, "from", e.From, "method", e.Method, "path", e.Path, "status", e.Status, "recorded", err == nil)
}

// forgetReceipts drops the old ones, and shortens their life for as long as there are too many.
func forgetReceipts(tx *store.Tx, now time.Time) {
	for life := receiptTime; life == receiptTime || life > 0 && receipts.Len(tx.State) > mostReceipts; life /= 2 {
		receipts.DeleteWhere(tx, func(r *receipt) bool { return now.Sub(r.At) > life })
	}
}
