package agentapi

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/transport"
)

// PathWireGuardKey takes a machine's next WireGuard key.
const PathWireGuardKey = "/agent/v1/wireguard-key"

// MaxPaths is how many paths one report holds.
const MaxPaths = 200

// Overlay is the part of Desired that concerns the network.
type Overlay struct {
	Sites []Site `json:"sites,omitempty"`
	Relay bool   `json:"relay,omitempty"`
	// WireGuardKey is the key by which the peers know the machine. RotateKey asks for another.
	WireGuardKey api.WireGuardKey `json:"wireGuardKey"`
	RotateKey    bool             `json:"rotateKey,omitempty"`
	// NetworkPolicy says that the cluster has policies for Drover to have enforced.
	NetworkPolicy bool `json:"networkPolicy,omitempty"`
}

// OverlayReport is the part of Report that concerns the network.
type OverlayReport struct {
	Paths     []api.Path  `json:"paths,omitempty"`
	MorePaths int         `json:"morePaths,omitempty"`
	Policy    PolicyState `json:"policy,omitempty"`
}

// PolicyState says whether a host enforces NetworkPolicy. It is empty while the cluster has none.
type PolicyState string

// The states of enforcement.
const (
	PolicyEnforced PolicyState = "enforced"
	// PolicyWaiting means that the kernel could, and the enforcer is not running.
	PolicyWaiting PolicyState = "waiting"
	// PolicyImpossible means that the kernel lacks nftables' queue.
	PolicyImpossible PolicyState = "impossible"
)

// Trouble says why policies are not enforced, or is empty.
func (s PolicyState) Trouble() string {
	switch s {
	case PolicyWaiting:
		return "NetworkPolicy is not enforced: its enforcer is not running yet: see `kubectl -n kube-system describe pods -l app=drover-network-policy`"
	case PolicyImpossible:
		return "NetworkPolicy is not enforced: the kernel lacks nftables' queue (CONFIG_NFT_QUEUE): use the distribution's own kernel"
	}
	return ""
}

// NextKey is a machine's next WireGuard key.
type NextKey struct {
	Key api.WireGuardKey `json:"key"`
}

// RotateWireGuardKey has every peer take a new key for this machine. It is safe to repeat with the same key.
func (c *Client) RotateWireGuardKey(ctx context.Context, key api.WireGuardKey) error {
	_, err := c.t.Load().Call[transport.None](ctx, http.MethodPost, PathWireGuardKey, NextKey{Key: key})
	return err
}
