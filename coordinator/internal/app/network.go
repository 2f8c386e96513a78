package app

import (
	"net/http"

	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/pkg/agentapi"
)

// networkParts run the overlay.
type networkParts struct {
	Mesh *mesh.Mesh
}

func (a *App) wireNetwork() error {
	a.Mesh = mesh.New(a.Store)
	a.Mesh.Register(a.api, a.Presence)
	// The agents' service is wired after this, because it needs the mesh.
	a.open.HandleFunc("POST "+agentapi.PathWireGuardKey, func(w http.ResponseWriter, r *http.Request) {
		a.Agents.Enrolled(a.Agents.RotateWireGuardKey).ServeHTTP(w, r)
	})
	a.always = append(a.always, a.Mesh.Run)
	return nil
}
