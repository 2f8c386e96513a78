package api

import (
	"encoding/base64"
	"net/netip"
	"time"
)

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
	// CNI is what gives pods their network, if Drover does not.
	CNI CNI `json:"cni,omitempty"`
}

// CNI names an implementation of the pod network.
type CNI string

// The pod networks that work over the overlay.
const (
	BuiltInCNI CNI = ""
	Flannel    CNI = "Flannel"
	Calico     CNI = "Calico"
)

// OverlayMTU is the largest packet that the overlay carries: GCP's 1,460 bytes, the smallest link among the clouds,
// less the 80 that WireGuard adds over IPv6.
const OverlayMTU = 1380

// MaxNodes is how many nodes the pod range has room for.
func (n Network) MaxNodes() int { return 1 << (n.NodeBits - n.Pods.Bits()) }

// Holds reports whether an address belongs to the overlay, a pod or a Service.
func (n Network) Holds(a netip.Addr) bool {
	return n.Overlay.Contains(a) || n.Pods.Contains(a) || n.Services.Contains(a)
}

// SharedSpace is used by carrier-grade NAT, Tailscale and some clouds' own services.
var SharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsPrivate reports whether an address cannot be reached from the internet.
func IsPrivate(a netip.Addr) bool { return a.IsPrivate() || SharedSpace.Contains(a) }

// PathState says how one machine reaches another.
type PathState string

// The states of a path.
const (
	Direct  PathState = "direct"
	Relayed PathState = "relayed"
	Down    PathState = "down"
)

// Path is the way from one machine to another, as the first sees it.
type Path struct {
	To       MachineName    `json:"to"`
	State    PathState      `json:"state" enum:"direct,relayed,down"`
	Endpoint netip.AddrPort `json:"endpoint,omitzero" doc:"Where the packets of a direct path go."`
	Via      MachineName    `json:"via,omitempty" doc:"The relay."`
	MTU      int            `json:"mtu,omitempty" doc:"The largest packet that gets through."`
}

// MachineNetwork is one machine's place on the overlay.
type MachineNetwork struct {
	Name       MachineName    `json:"name"`
	OverlayIP  netip.Addr     `json:"overlayIP"`
	Endpoint   netip.AddrPort `json:"endpoint,omitzero"`
	Public     bool           `json:"public" doc:"The endpoint takes packets from anywhere."`
	Relay      bool           `json:"relay"`
	Key        WireGuardKey   `json:"key"`
	KeyExpires time.Time      `json:"keyExpires" doc:"When the agent replaces its key."`
	// Connected is false when the paths are not known.
	Connected bool   `json:"connected" doc:"Whether the agent is connected. Without it, no paths are known."`
	Paths     []Path `json:"paths" doc:"Those to relays, and those that were used in the last three minutes. The worst come first."`
	MorePaths int    `json:"morePaths,omitempty" doc:"How many paths were left out."`
}

// EndpointChoice is the operator's word on where a machine can be reached.
type EndpointChoice struct {
	Endpoint string `json:"endpoint" doc:"An address and UDP port, such as 203.0.113.7:51830. Empty lets Drover find it."`
}

// WellFormed reports whether the key is 32 bytes in the one spelling that base64 has for them.
func (k WireGuardKey) WellFormed() bool {
	raw, err := base64.StdEncoding.DecodeString(string(k))
	return err == nil && len(raw) == 32 && base64.StdEncoding.EncodeToString(raw) == string(k)
}
