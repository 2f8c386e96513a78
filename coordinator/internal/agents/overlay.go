package agents

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/netpolicy"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func (s *Service) wantOverlay(state *store.State, m *api.Machine, d *agentapi.Desired) {
	d.Network, d.OverlayIP, d.PodCIDR = records.ClusterOf(state).Network, m.OverlayIP, m.PodCIDR
	peer := s.Mesh.Peer(m.Name)
	d.Overlay = agentapi.Overlay{
		Sites: peer.Sites, Relay: peer.Relay, NetworkPolicy: netpolicy.Wanted(state),
		WireGuardKey: m.Enrolment.WireGuardKey, RotateKey: m.Phase == api.Ready && !time.Now().Before(mesh.KeyExpires(state, m)),
	}
}

// hearOverlay keeps what is well-formed. Paths are only ever shown: no peer is made from a report.
func (s *Service) hearOverlay(_ *api.Machine, report *agentapi.Report) {
	report.Paths = slices.DeleteFunc(report.Paths[:min(len(report.Paths), agentapi.MaxPaths)], func(p api.Path) bool {
		return !slices.Contains([]api.PathState{api.Direct, api.Relayed, api.Down}, p.State) ||
			s.Mesh.Peer(p.To).Name == "" || p.Via != "" && s.Mesh.Peer(p.Via).Name == ""
	})
	report.Paths = slices.Clone(report.Paths) // lets go of what was cut off
	for i, p := range report.Paths {
		report.Paths[i].Endpoint = netip.AddrPortFrom(p.Endpoint.Addr().WithZone(""), p.Endpoint.Port())
	}
}

// RotateWireGuardKey takes the caller's next key.
func (s *Service) RotateWireGuardKey(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	next, err := web.Read[agentapi.NextKey](w, r)
	if err != nil {
		return err
	}
	if err := s.Mesh.RotateKey(r.Context(), m, next.Key); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
