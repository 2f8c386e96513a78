package agents_test

import (
	"net/http"
	"testing"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func TestARestartedCoordinatorSendsOnlyThePeersThatChanged(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		join := func(name api.MachineName) rig.Caller {
			request := rig.NewEnrolRequest(r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{}).Token)
			request.Name = name
			caller, err := r.Enrol(request)
			r.Must(err)
			r.Pass(rig.BootTime)
			return caller
		}
		self := join("self")
		poll := func(since agentapi.Cursor) agentapi.Update {
			since.Desired = ""
			update, err := r.As[agentapi.Update](r.Context(), self, http.MethodGet, since.Path(), nil)
			r.Must(err)
			return update
		}
		join("old")
		join("older")
		first := poll(agentapi.Cursor{})
		if !first.Peers.Reset || len(first.Peers.Changed) != 2 || first.Desired == nil {
			t.Fatalf("a new agent gets %+v", first)
		}
		r.ApplyFleet()
		r.Crash()
		r.Start()
		if got := poll(first.Cursor).Peers; !got.Empty() {
			t.Errorf("nothing has changed, and it gets %+v", got)
		}
		join("new")
		if got := poll(first.Cursor).Peers; got.Reset || len(got.Changed) != 1 || got.Changed[0].Name != "new" {
			t.Errorf("one machine has joined, and it gets %+v", got)
		}
		r.Crash()
		r.Start()
		if got := poll(first.Cursor).Peers; !got.Reset || len(got.Changed) != 3 {
			t.Errorf("it has missed a join that is forgotten, and gets %+v", got)
		}
	})
}
