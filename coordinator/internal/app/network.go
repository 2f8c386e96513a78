package app

import (
	"drover.dev/drover/coordinator/internal/mesh"
)

// networkParts run the overlay.
type networkParts struct {
	Mesh *mesh.Mesh
}

func (a *App) wireNetwork() error {
	a.Mesh = mesh.New(a.Store)
	a.always = append(a.always, a.Mesh.Run)
	return nil
}
