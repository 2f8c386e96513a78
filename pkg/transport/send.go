package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// electionTime is how long a call waits for the members to choose a leader.
const electionTime = 10 * time.Second

var roundPause = wake.Backoff{First: 100 * time.Millisecond, Longest: 500 * time.Millisecond}

type request struct {
	method, path string
	body         []byte
	// id is the same in every try, so that a write is carried out once.
	id string
}

// Open sends a request and returns the body of a successful reply. A refusal is an *api.Error. It tries every member,
// and rides out an election.
func (t *Transport) Open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	r := request{method: method, path: path, body: body, id: rand.Text()}
	pause := time.Duration(float64(t.hesitation) * mathrand.Float64()) //nolint:gosec // no secret
	giveUp := time.Now().Add(pause + electionTime)
	for round := 1; ; round++ {
		var failure error
		again := false
		for _, server := range t.servers.inOrder() {
			reply, err := t.send(ctx, server, r)
			if worthAnotherMember(err) && pause > 0 && wake.Sleep(ctx, pause) {
				// Moved brings more calls, and each that finds no connection makes its own.
				ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.Moved.Notify() }})
				// A member that answered has had time to find a leader, and needs no handshake.
				if pause = 0; api.StatusOf(err) != 0 {
					reply, err = t.send(ctx, server, r)
				}
			}
			if !worthAnotherMember(err) || ctx.Err() != nil {
				t.servers.prefer(server)
				return reply, err
			}
			if t.hesitation == 0 {
				t.Moved.Notify()
			}
			// A member's own words say more than another's silence.
			if failure == nil || api.StatusOf(err) != 0 {
				failure = err
			}
			again = again || errors.Is(err, api.ErrNoLeader) && time.Now().Before(giveUp) || round == 1 && cutOff(err)
		}
		if !again || !wake.Sleep(ctx, roundPause.After(round)) {
			return nil, failure
		}
	}
}

func worthAnotherMember(err error) bool {
	status := api.StatusOf(err)
	return err != nil && (status == 0 || status == http.StatusServiceUnavailable)
}

// cutOff tells a connection that broke from one that could not be made.
func cutOff(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	return api.StatusOf(err) == 0 && (!isOp || op.Op != "dial")
}

func (t *Transport) send(ctx context.Context, server string, r request) (io.ReadCloser, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, strings.TrimRight(server, "/")+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	if r.method != http.MethodGet {
		out.Header.Set(api.HeaderRequestID, r.id)
	}
	if t.token != "" {
		out.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.http.Do(out)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the coordinator: %w", err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		t.servers.learn(strings.Split(response.Header.Get(api.HeaderServers), ","))
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &api.Error{Message: response.Status}
	// A proxy's error page is not JSON; the status line then has to do.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal)
	refusal.Status = response.StatusCode
	return nil, refusal
}
