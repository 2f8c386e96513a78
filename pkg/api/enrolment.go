package api

import (
	"net/netip"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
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
	GPUs   GPUs   `json:"gpus,omitzero"`
	// Addresses are the host's own, the one on its default route first.
	Addresses []netip.Addr `json:"addresses"`
}

// GPUs are a host's NVIDIA cards.
type GPUs struct {
	Count  int    `json:"count"`
	Model  string `json:"model,omitempty"`
	Memory MiB    `json:"memoryMiB,omitempty" doc:"Of one GPU."`
}

// Sound returns the GPUs without whatever could not be a node's label.
func (g GPUs) Sound() GPUs {
	if len(content.IsLabelValue(g.Model)) > 0 {
		g.Model = ""
	}
	g.Count, g.Memory = max(g.Count, 0), max(g.Memory, 0)
	return g
}

// Describe puts the GPUs in the offer of a self-managed machine.
func (g GPUs) Describe(o *Offer) { o.GPUs, o.GPUModel, o.GPUMemory = g.Count, g.Model, g.Memory }

// Printable keeps a host's words short, on one line and free of terminal escapes.
func Printable(text string, longest int) string {
	text = strings.ToValidUTF8(text[:min(len(text), longest)], "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}
