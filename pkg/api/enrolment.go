package api

import (
	"net/netip"
	"time"
)

// Enrolment is what an agent established when it joined.
type Enrolment struct {
	At time.Time `json:"at"`
	// Round counts the machine's earlier enrolments. Each round has a join token of its own.
	Round int `json:"round,omitempty"`
	// KeyHash identifies the agent's key. Only certificates for this key speak for the machine.
	KeyHash      KeyHash        `json:"keyHash"`
	WireGuardKey WireGuardKey   `json:"wireGuardKey"`
	Endpoint     netip.AddrPort `json:"endpoint,omitzero"`
	// Tunnelled are the API server and kubelet of an adopted host, which other machines reach through the overlay.
	Tunnelled    []netip.AddrPort `json:"tunnelled,omitempty"`
	Hardware     Hardware         `json:"hardware"`
	AgentVersion string           `json:"agentVersion"`
}

// Revoked returns the enrolment of a machine whose certificate, WireGuard key and token no longer count, and which may
// enrol once more.
func (e Enrolment) Revoked() Enrolment {
	return Enrolment{Round: e.Round + 1, Hardware: e.Hardware, AgentVersion: e.AgentVersion}
}

// KeyHash is the hexadecimal SHA-256 of a public key.
type KeyHash string

// WireGuardKey is a WireGuard public key in base64.
type WireGuardKey string

// Hardware is what an agent found on its host.
type Hardware struct {
	Arch   Arch   `json:"arch"`
	CPU    int    `json:"cpu"`
	Memory MiB    `json:"memoryMiB"`
	OS     string `json:"os"`
	// Addresses are the host's own, the one on its default route first.
	Addresses []netip.Addr `json:"addresses"`
}
