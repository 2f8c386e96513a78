package mesh

import (
	"time"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/api"
)

// Describe lists the machines on the overlay, or just the one that is named, with the paths that they report.
func (m *Mesh) Describe(board *presence.Board, only api.MachineName) []api.MachineNetwork {
	state, now, all := m.store.State(), time.Now(), []api.MachineNetwork{}
	m.follow(state)
	for _, machine := range records.Living(state) {
		peer := m.Peer(machine.Name)
		if peer.Name == "" || only != "" && only != peer.Name {
			continue
		}
		agent := board.Of(machine.ID, now)
		n := api.MachineNetwork{
			Name: peer.Name, OverlayIP: peer.OverlayIP, Endpoint: peer.Endpoint, Public: peer.Public, Relay: peer.Relay,
			Key: peer.Key, KeyExpires: KeyExpires(state, machine), Connected: agent.Connected, Paths: []api.Path{},
		}
		for _, path := range agent.Paths {
			if agent.Connected && m.Peer(path.To).Name != "" {
				n.Paths, n.MorePaths = append(n.Paths, path), agent.MorePaths
			}
		}
		all = append(all, n)
	}
	return all
}
