//go:build simulated

package members

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/transport"
)

// Access tokens serve as registers, because neither making nor revoking one may happen twice. A token's value is its
// lifetime, which is unique, and 0 stands for no token.
const keys = 4

type verb int

const (
	read verb = iota
	create
	revoke
)

type input struct {
	verb  verb
	key   api.AccessTokenName
	value time.Duration
}

type outcome int

const (
	done outcome = iota
	refused
	// doneBlind took effect, and its reply was lost.
	doneBlind
	unknown
)

type output struct {
	outcome outcome
	value   time.Duration
}

var model = porcupine.Model{
	Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[api.AccessTokenName][]porcupine.Operation{}
		for _, operation := range all {
			key := operation.Input.(input).key
			byKey[key] = append(byKey[key], operation)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return time.Duration(0) },
	Step: func(state, call, reply any) (bool, any) {
		held, in, out := state.(time.Duration), call.(input), reply.(output)
		switch {
		case in.verb == read:
			return out.value == held, held
		case (in.verb == create) == (held != 0):
			return out.outcome == refused || out.outcome == unknown, held
		case in.verb == create:
			return out.outcome != refused, in.value
		}
		return out.outcome == done && out.value == held || out.outcome == doneBlind || out.outcome == unknown, time.Duration(0)
	},
}

type history struct {
	start                         time.Time
	values, acknowledged, unknown atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) now() int64 { return int64(time.Since(h.start)) }

func (h *history) add(in input, called int64, out output, returned int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: in, Call: called, Output: out, Return: returned})
}

func valueOf(t api.AccessToken) time.Duration { return t.Expires.Sub(t.Created) }

func (h *history) write(c *client.Client, key api.AccessTokenName, creating bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// A write that no member can have got would only make the search longer.
	if _, err := c.WhoAmI(ctx); err != nil {
		return
	}
	in, called := input{verb: revoke, key: key}, h.now()
	var token api.AccessToken
	var err error
	if creating {
		in.verb, in.value = create, time.Hour+time.Duration(h.values.Add(1))*time.Second
		_, err = c.CreateAccessToken(ctx, api.AccessTokenSpec{Name: key, TTL: new(api.Duration(in.value))})
	} else {
		token, err = c.RevokeAccessToken(ctx, key)
	}
	switch status := api.StatusOf(err); {
	case err == nil:
		h.acknowledged.Add(1)
		h.add(in, called, output{done, valueOf(token)}, h.now())
	case errors.Is(err, api.ErrReplyLost):
		h.add(in, called, output{outcome: doneBlind}, h.now())
	case status == http.StatusConflict || status == http.StatusNotFound:
		h.add(in, called, output{outcome: refused}, h.now())
	default:
		h.unknown.Add(1)
		h.add(in, called, output{outcome: unknown}, math.MaxInt64)
	}
}

func (h *history) read(ctx context.Context, from *transport.Transport) {
	called := h.now()
	tokens, err := from.Get[[]api.AccessToken](ctx, "/v1/access-tokens")
	if err != nil {
		return
	}
	returned := h.now()
	for i := range keys {
		in, out := input{verb: read, key: api.AccessTokenName(fmt.Sprint("key-", i))}, output{}
		if i := slices.IndexFunc(tokens, func(t api.AccessToken) bool { return t.Name == in.key }); i >= 0 {
			out.value = valueOf(tokens[i])
		}
		h.add(in, called, out, returned)
	}
}

// withStaleRead returns the history with one more read, which sees a token just after it was revoked.
func (h *history) withStaleRead() []porcupine.Operation {
	revoked := h.operations[slices.IndexFunc(h.operations, func(o porcupine.Operation) bool {
		return o.Input.(input).verb == revoke && o.Output.(output).outcome == done
	})]
	stale := porcupine.Operation{Input: input{verb: read, key: revoked.Input.(input).key}, Output: revoked.Output, Call: revoked.Return + 1, Return: revoked.Return + 2}
	return append(slices.Clone(h.operations), stale)
}

// forgetful hides the other members from a client.
type forgetful struct{ http.RoundTripper }

func (f forgetful) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := f.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Header.Del(api.HeaderServers)
	}
	return response, err
}

func pinned(server string) *transport.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(lab.Drover.CA))
	return transport.Over(forgetful{&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, []string{server}, lab.Drover.Token)
}
