package mesh

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

// Register adds the operator's operations on the overlay.
func (m *Mesh) Register(a huma.API, board *presence.Board) {
	type named struct {
		Name api.MachineName `path:"name"`
	}
	type endpointRequest struct {
		Name api.MachineName `path:"name"`
		Body api.EndpointChoice
	}
	describe := func(name api.MachineName, err error) (api.MachineNetwork, error) {
		if found := m.Describe(board, name); err == nil && len(found) == 1 {
			return found[0], nil
		} else if err == nil {
			err = notOnOverlay(name)
		}
		return api.MachineNetwork{}, err
	}
	rest.Handle(a, rest.Route{ID: "listNetwork", Method: http.MethodGet, Path: "/v1/network", Summary: "List the machines on the overlay, and their paths"},
		func(context.Context, *rest.None) ([]api.MachineNetwork, error) { return m.Describe(board, ""), nil })
	rest.Handle(a, rest.Route{ID: "getNetwork", Method: http.MethodGet, Path: "/v1/network/{name}", Summary: "Read a machine's place on the overlay"},
		func(_ context.Context, in *named) (api.MachineNetwork, error) { return describe(in.Name, nil) })
	rest.Handle(a, rest.Route{ID: "setEndpoint", Method: http.MethodPut, Path: "/v1/network/{name}/endpoint", Summary: "Say where a machine can be reached"},
		func(ctx context.Context, in *endpointRequest) (api.MachineNetwork, error) {
			return describe(in.Name, m.SetEndpoint(ctx, in.Name, in.Body.Endpoint))
		})
	rest.Handle(a, rest.Route{ID: "rotateWireGuardKey", Method: http.MethodPost, Path: "/v1/network/{name}/rotate-key", Summary: "Have a machine replace its WireGuard key"},
		func(ctx context.Context, in *named) (api.MachineNetwork, error) {
			return describe(in.Name, m.ExpireKey(ctx, in.Name))
		})
}

func notOnOverlay(name api.MachineName) error {
	return api.Errorf(http.StatusNotFound, "no machine %q is on the overlay: see `drover network`", name)
}
