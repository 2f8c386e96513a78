package app

import (
	"context"
	"net/http"

	"drover.dev/drover/coordinator/internal/doctor"
	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/netpolicy"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// networkParts run the overlay and look after the set-up.
type networkParts struct {
	Mesh   *mesh.Mesh
	Doctor *doctor.Doctor
}

// wireNetwork comes before wireAgents, which needs the mesh, so it reaches a.Agents only from within closures.
func (a *App) wireNetwork() error {
	a.Mesh = mesh.New(a.Store)
	a.Mesh.Register(a.api, a.Presence)
	a.open.HandleFunc("POST "+agentapi.PathWireGuardKey, func(w http.ResponseWriter, r *http.Request) {
		a.Agents.Enrolled(a.Agents.RotateWireGuardKey).ServeHTTP(w, r)
	})
	policies, err := netpolicy.New(a.Store, a.View, a.Presence)
	if err != nil {
		return err
	}
	policies.WantedChanged = func() { a.Agents.WakeAll.Notify() }
	a.Doctor = &doctor.Doctor{
		Store: a.Store, View: a.View, Presence: a.Presence, Mesh: a.Mesh, Accounts: a.Accounts, Market: a.Market, Connect: doctor.Connect,
		Issue: func(ctx context.Context, m *api.Machine, request []byte) ([]byte, error) {
			return a.Agents.Approver.Issue(ctx, m, request)
		},
	}
	a.Doctor.Register(a.api)
	a.always = append(a.always, a.Mesh.Run)
	a.leading = append(a.leading, policies.Run, a.Doctor.Run)
	return nil
}
