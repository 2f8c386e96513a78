package mesh

import (
	"cmp"
	"net/netip"
	"path"
	"slices"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Every machine keeps a tunnel open to each relay, so there are few.
const (
	adoptedRelays = 3
	publicRelays  = 2
)

// maxAddresses bounds how many of a host's own addresses the others try.
const maxAddresses = 6

// member is all that one peer is made from. Records keep their pointers while unchanged, so members compare with ==.
type member struct {
	*api.Machine
	choices *choices
	relay   bool
	// pods is the PodCIDR, if the machine has a right to it.
	pods netip.Prefix
}

func membersOf(s *store.State) map[api.MachineName]member {
	machines := records.Machines.All(s)
	members := make(map[api.MachineName]member, len(machines))
	var adopted, public []member
	owners := podRangeOwners(records.ClusterOf(s).Network, machines)
	for _, machine := range machines {
		m := member{Machine: machine, choices: choicesTable.Get(s, machine.ID)}
		if owners[machine] {
			m.pods = m.PodCIDR.Masked()
		}
		if members[m.Name] = m; !m.onOverlay() || m.Phase.Leaving() {
			continue
		}
		if m.Role == api.Adopted {
			adopted = append(adopted, m)
		} else if _, open := m.endpoint(0); open {
			public = append(public, m)
		}
	}
	for _, m := range append(longestLived(adopted, adoptedRelays), longestLived(public, publicRelays)...) {
		m.relay = true
		members[m.Name] = m
	}
	return members
}

// podRangeOwners returns the machines whose PodCIDR is routed to them. A kubelet may register its Node with any range,
// so one that is too large or outside the cluster's is not, and of two that overlap only that of the first to join.
func podRangeOwners(network api.Network, machines []*api.Machine) map[*api.Machine]bool {
	claims := slices.DeleteFunc(slices.Clone(machines), func(m *api.Machine) bool {
		return !member{Machine: m}.onOverlay() || !network.Pods.Contains(m.PodCIDR.Addr()) || m.PodCIDR.Bits() < network.NodeBits
	})
	slices.SortStableFunc(claims, func(a, b *api.Machine) int {
		return cmp.Or(a.PodCIDR.Masked().Addr().Compare(b.PodCIDR.Masked().Addr()), a.PodCIDR.Bits()-b.PodCIDR.Bits())
	})
	owners := make(map[*api.Machine]bool, len(claims))
	var last *api.Machine
	for _, m := range claims {
		if last != nil && last.PodCIDR.Overlaps(m.PodCIDR) {
			if joined, rival := m.Reached(api.Joined), last.Reached(api.Joined); joined.IsZero() || !rival.IsZero() && !joined.Before(rival) {
				continue
			}
			delete(owners, last)
		}
		owners[m], last = true, m
	}
	return owners
}

// longestLived picks hosts of the API server before other hosts, those before bought machines, and then the oldest.
func longestLived(members []member, count int) (picked []member) {
	standing := func(m member) int {
		if m.SelfManaged() {
			return 1 + len(m.Enrolment.Tunnelled)
		}
		return 0
	}
	for len(picked) < count && len(members) > 0 {
		best := slices.MinFunc(members, func(a, b member) int {
			return cmp.Or(standing(b)-standing(a), a.Enrolment.At.Compare(b.Enrolment.At))
		})
		picked, members = append(picked, best), slices.DeleteFunc(members, func(m member) bool { return m == best })
	}
	return picked
}

func (m member) onOverlay() bool {
	return m.Machine != nil && m.Enrolment.WireGuardKey != "" && m.Phase.Running() && m.Phase != api.Deleting
}

// endpoint takes the word of the operator, the cloud or the coordinator's own socket, and never the agent's.
func (m member) endpoint(port uint16) (endpoint netip.AddrPort, public bool) {
	seen := m.Enrolment.Endpoint
	switch {
	case m.choices != nil && m.choices.Endpoint.IsValid():
		return m.choices.Endpoint, true
	case m.Server.PublicIP.IsValid():
		return netip.AddrPortFrom(m.Server.PublicIP, port), true
	}
	return seen, !api.IsPrivate(seen.Addr()) && slices.Contains(m.Enrolment.Hardware.Addresses, seen.Addr())
}

func (m member) peer(network api.Network) (peer agentapi.Peer, onOverlay bool) {
	if !m.onOverlay() {
		return peer, false
	}
	peer = agentapi.Peer{
		Name: m.Name, Key: m.Enrolment.WireGuardKey, OverlayIP: m.OverlayIP, PodCIDR: m.pods, Tunnelled: m.Enrolment.Tunnelled, Relay: m.relay,
	}
	peer.Endpoint, peer.Public = m.endpoint(network.WireGuardPort)
	for _, a := range append([]netip.Addr{m.Server.PrivateIP}, m.Enrolment.Hardware.Addresses...) {
		a = a.Unmap().WithZone("")
		if a.IsGlobalUnicast() && !network.Holds(a) && a != peer.Endpoint.Addr() && !slices.Contains(peer.Addresses, a) && len(peer.Addresses) < maxAddresses {
			peer.Addresses = append(peer.Addresses, a)
		}
	}
	if m.Region != "" {
		peer.Sites = append(peer.Sites, agentapi.Site(path.Join(string(m.Provider), string(m.Account), string(m.Region))))
	}
	if seen := m.Enrolment.Endpoint.Addr(); api.IsPrivate(seen) {
		peer.Sites = append(peer.Sites, "the coordinator's")
	} else if !peer.Public {
		peer.Sites = append(peer.Sites, agentapi.Site("behind "+seen.String()))
	}
	return peer, true
}
