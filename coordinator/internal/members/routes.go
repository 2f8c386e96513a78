package members

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// The paths that only members may call.
const (
	Prefix    = "/member/v1/"
	PathAdmit = Prefix + "admit"
	PathAdmin = Prefix + "admin"
	pathGreet = Prefix + "greet"
)

func handle[In, Out any](mux *http.ServeMux, path string, answer func(context.Context, In) (out Out, err error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var out Out
		in, err := web.Read[In](w, r)
		if err == nil {
			out, err = answer(r.Context(), in)
		}
		web.Reply(w, out, err)
	})
}

// Handler answers other members, and the commands that are run on a member's host.
func (g *Group) Handler() http.Handler {
	mux := http.NewServeMux()
	handle(mux, pathGreet, g.hear)
	handle(mux, PathAdmit, g.admit)
	handle(mux, PathAdmin, func(ctx context.Context, ttl api.Duration) (client.Config, error) {
		return g.Store.Decide(ctx, func(tx *store.Tx) (client.Config, error) { return NewAdmin(tx, ttl, time.Now()) })
	})
	leader := g.ToLeader(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !peer.IsMember(r) {
			web.Fail(w, api.Errorf(http.StatusForbidden, "this path is for coordinators alone"))
			return
		}
		leader.ServeHTTP(w, r)
	})
}

// NewAdmin issues an admin token to somebody who holds the seal key, and returns the CLI's configuration for it.
func NewAdmin(tx *store.Tx, ttl api.Duration, now time.Time) (client.Config, error) {
	name := api.AccessTokenName("admin-" + records.RandomID(5))
	issued, err := access.Issue(tx, api.AccessTokenSpec{Name: name, Role: api.Admin, TTL: &ttl}, now)
	access.Record(tx, api.AuditEntry{At: now, Token: "(seal key)", Method: http.MethodPost, Path: PathAdmin, Status: http.StatusOK})
	return client.Config{Servers: records.ClusterOf(tx.State).Servers, Token: issued.Token, CA: string(pki.StoredPEM(tx.State))}, err
}

// Register adds the operators' operations.
func (g *Group) Register(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listMembers", Method: http.MethodGet, Path: "/v1/members", Summary: "List the coordinators"},
		func(context.Context, *rest.None) ([]api.Member, error) { return g.List(), nil })

	type named struct {
		ID api.MemberID `path:"id"`
	}
	rest.Handle(a, rest.Route{ID: "removeMember", Method: http.MethodDelete, Path: "/v1/members/{id}", Summary: "Take a coordinator out of the group"},
		func(ctx context.Context, in *named) (api.Member, error) { return g.remove(ctx, in.ID) })

	rest.Handle(a, rest.Route{ID: "transferLeadership", Method: http.MethodPut, Path: "/v1/leader", Summary: "Hand the leadership to another coordinator"},
		func(ctx context.Context, in *struct{ Body api.Transfer }) (api.Member, error) {
			to, err := g.successor(in.Body.To)
			if err != nil || to.Leader {
				return to, err
			}
			// This member cannot write afterwards.
			if err := access.RecordNow(ctx, g.Store); err != nil {
				return to, err
			}
			return g.Transfer(to.ID)
		})
}
