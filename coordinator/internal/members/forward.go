package members

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// What a follower knows of the caller. The leader believes these from a member only.
	headerFrom        = "Drover-Caller-Address"
	headerCertificate = "Drover-Caller-Certificate"

	// leaderWait is short, because this member may be the one that is cut off, and the caller has others to try.
	leaderWait = 2 * time.Second
)

// ToLeader has the leader answer a request with its own handler, wherever the request arrives. Agents' requests take
// this way too, so that the leader alone knows who is connected. A request ends with the leadership that serves it.
func (g *Group) ToLeader(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forwarded := peer.IsMember(r) && r.Header.Get(headerFrom) != ""
		changed, stop := wake.Listen(&g.Store.LeaderChanged)
		defer stop()
		for giveUp := time.After(leaderWait); ; {
			if term := g.Store.Term(); term != nil {
				g.lead(term, w, r, handler, forwarded)
				return
			}
			if leader, known := g.Store.Leader(); known && leader.ID != g.Store.ID() {
				if forwarded || g.Link == nil {
					web.Fail(w, api.ErrNoLeader)
				} else {
					g.forward(w, r, leader, changed)
				}
				return
			}
			select {
			case <-changed:
				continue
			case <-giveUp:
			case <-r.Context().Done():
			}
			web.Fail(w, api.ErrNoLeader)
			return
		}
	})
}

func (g *Group) lead(term context.Context, w http.ResponseWriter, r *http.Request, handler http.Handler, forwarded bool) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	r = r.WithContext(ctx)
	if forwarded {
		r.RemoteAddr, r.TLS = r.Header.Get(headerFrom), &tls.ConnectionState{}
		der, _ := base64.StdEncoding.DecodeString(r.Header.Get(headerCertificate)) // whatever is no certificate counts as none
		if leaf, err := x509.ParseCertificate(der); err == nil {
			r.TLS.PeerCertificates = []*x509.Certificate{leaf}
			r.TLS.VerifiedChains = [][]*x509.Certificate{{leaf}}
		}
	}
	if servers := records.ClusterOf(g.Store.State()).Servers; len(servers) > 1 {
		w.Header().Set(api.HeaderServers, strings.Join(servers, ","))
	}
	handler.ServeHTTP(w, r)
}

func (g *Group) forward(w http.ResponseWriter, r *http.Request, leader store.Member, changed <-chan struct{}) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	// A leader that is cut off never answers.
	go func() {
		defer cancel()
		for now := leader; now == leader; now, _ = g.Store.Leader() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	proxy := httputil.ReverseProxy{
		Transport: g.Link.HTTP,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "https", leader.Address
			p.Out.Header.Set(headerFrom, r.RemoteAddr)
			p.Out.Header.Del(headerCertificate)
			if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
				p.Out.Header.Set(headerCertificate, base64.StdEncoding.EncodeToString(r.TLS.VerifiedChains[0][0].Raw))
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { web.Fail(w, api.ErrNoLeader) },
		ErrorLog:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
