package agents

import (
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// overlayParts are what the Service needs for the network's part of the protocol.
type overlayParts struct{}

func (*Service) wantOverlay(s *store.State, m *api.Machine, d *agentapi.Desired) {
	d.Network, d.OverlayIP, d.PodCIDR = records.ClusterOf(s).Network, m.OverlayIP, m.PodCIDR
}

func (*Service) hearOverlay(*api.Machine, *agentapi.Report) {}
