package transport

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// script answers each try with its next step.
type script struct {
	steps      []string
	hosts, ids []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	step := s.steps[min(len(s.hosts), len(s.steps)-1)]
	s.hosts, s.ids = append(s.hosts, r.URL.Host), append(s.ids, r.Header.Get(api.HeaderRequestID))
	w := httptest.NewRecorder()
	refusal := map[string]*api.Error{"electing": api.ErrNoLeader, "busy": {Status: 503, Message: "busy"}, "refused": {Status: 409, Message: "refused"}}[step]
	switch {
	case step == "down":
		return nil, &net.OpError{Op: "dial", Err: errors.New("down")}
	case step == "cut":
		return nil, io.ErrUnexpectedEOF
	case refusal != nil:
		w.WriteHeader(refusal.Status)
		_ = json.NewEncoder(w).Encode(refusal)
	default:
		w.Header().Set(api.HeaderServers, "https://b,http://plain,https://c")
	}
	return w.Result(), nil
}

func TestWhichMembersAreTried(t *testing.T) {
	for _, tc := range []struct{ name, steps, hosts, failure string }{
		{"a dead member is passed over", "down ok", "a b", ""},
		{"a refusal is final", "refused", "a", "refused"},
		{"nothing is waited for when all are down", "down", "a b", "down"},
		{"nor when the leader itself is busy", "down busy", "a b", "busy"},
		{"an election is waited for", "down electing down electing down ok", "a b a b a b", ""},
		{"a broken connection gets one more round", "cut", "a b a b", "EOF"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{steps: strings.Fields(tc.steps)}
				_, err := Over(s, []string{"https://a", "https://b"}, "").Call[None](t.Context(), http.MethodPost, "/", None{})
				if strings.Join(s.hosts, " ") != tc.hosts || (err == nil) != (tc.failure == "") || err != nil && !strings.Contains(err.Error(), tc.failure) {
					t.Errorf("tried %v and got %v, want %s and %q", s.hosts, err, tc.hosts, tc.failure)
				}
				if ids := slices.Compact(s.ids); len(ids) != 1 || ids[0] == "" {
					t.Errorf("request IDs = %q, want one", ids)
				}
			})
		})
	}
}

func TestAnEndlessElectionIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := Over(&script{steps: []string{"electing"}}, []string{"https://a"}, "").Get[None](t.Context(), "/")
		if took := time.Since(start); !errors.Is(err, api.ErrNoLeader) || took < electionTime || took > electionTime+time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestMembersAreLearnedAndTheOneThatAnsweredIsKept(t *testing.T) {
	s := &script{steps: strings.Fields("ok down down ok ok")}
	transport := Over(s, []string{"https://a"}, "")
	for range 3 {
		if _, err := transport.Get[None](t.Context(), "/"); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Join(s.hosts, " "); got != "a a b c c" {
		t.Errorf("tried %s", got)
	}
}

func TestHesitantCallsSpreadTheirMoveToAnotherMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(steps ...string) time.Duration {
			start := time.Now()
			if _, err := Over(&script{steps: steps}, []string{"https://a", "https://b", "https://c"}, "").Hesitating(time.Minute).Get[None](t.Context(), "/"); err != nil {
				t.Fatal(err)
			}
			return time.Since(start)
		}
		var pauses []time.Duration
		for range 100 {
			pauses = append(pauses, took("cut", "down", "ok"))
		}
		if first, last := slices.Min(pauses), slices.Max(pauses); first > 20*time.Second || last < 40*time.Second || last > time.Minute || took("ok") > 0 {
			t.Errorf("they wait from %s to %s, and %s with no failure", first, last, took("ok"))
		}
	})
}

func TestAHesitantCallStaysWithAMemberThatWasOnlyWaitingForALeader(t *testing.T) {
	var calls atomic.Int32
	member := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer member.Close()
	transport := Over(member.Client().Transport, []string{member.URL, member.URL + "/other"}, "")
	moved, stop := wake.Listen(transport.Moved)
	defer stop()
	if _, err := transport.Hesitating(time.Millisecond).Get[None](t.Context(), "/"); err != nil || transport.servers.inOrder()[0] != member.URL || len(moved) != 1 {
		t.Errorf("it ended at %s with %v, and told of the move %d times", transport.servers.inOrder()[0], err, len(moved))
	}
}
