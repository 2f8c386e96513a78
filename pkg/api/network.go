package api

import "net/netip"

// Network is the cluster's address plan, fixed by `drover-coordinator init`.
type Network struct {
	Overlay  netip.Prefix `json:"overlay"`
	Pods     netip.Prefix `json:"pods"`
	Services netip.Prefix `json:"services"`
	// NodeBits is the length of each node's pod CIDR.
	NodeBits      int        `json:"nodeBits"`
	DNS           netip.Addr `json:"dns"`
	Domain        string     `json:"domain"`
	WireGuardPort uint16     `json:"wireGuardPort"`
}

// MaxNodes is how many nodes the pod range has room for.
func (n Network) MaxNodes() int { return 1 << (n.NodeBits - n.Pods.Bits()) }
