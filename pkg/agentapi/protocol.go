// Package agentapi is the protocol between an agent and the coordinator.
//
// The agent makes every connection. After enrolling with a token it proves who it is by its certificate alone, so no
// message names a machine.
package agentapi

import (
	"fmt"
	"net/netip"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

// The coordinator's paths for agents. The first five need no certificate.
const (
	PathCA                 = "/agent/v1/ca/"
	PathPackage            = "/agent/v1/package/"
	PathBootReport         = "/agent/v1/boot-report"
	PathTerms              = "/agent/v1/terms"
	PathEnrol              = "/agent/v1/enrol"
	PathDesired            = "/agent/v1/desired"
	PathRenew              = "/agent/v1/renew"
	PathReport             = "/agent/v1/report"
	PathKubeletCertificate = "/agent/v1/kubelet-certificate"
	PathArtifacts          = "/agent/v1/artifacts/"
)

// EnrolRequest trades a join token for a certificate.
type EnrolRequest struct {
	Token string `json:"token"`
	// Name is the name that the host asks for, or empty to take the token's or its host name.
	Name         api.MachineName  `json:"name,omitempty"`
	Hostname     string           `json:"hostname"`
	CSR          []byte           `json:"csr"`
	WireGuardKey api.WireGuardKey `json:"wireGuardKey"`
	Hardware     api.Hardware     `json:"hardware"`
	AgentVersion string           `json:"agentVersion"`
}

// Enrolled is the machine's identity.
type Enrolled struct {
	Name        api.MachineName `json:"name"`
	ID          api.MachineID   `json:"id"`
	Certificate []byte          `json:"certificate"`
}

// Desired is everything that the coordinator wants of a machine, its peers apart.
type Desired struct {
	Name      api.MachineName `json:"name"`
	Phase     api.Phase       `json:"phase"`
	Network   api.Network     `json:"network"`
	OverlayIP netip.Addr      `json:"overlayIP"`
	PodCIDR   netip.Prefix    `json:"podCIDR,omitzero"`
	// Kubelet is nil on an adopted host.
	Kubelet *Kubelet `json:"kubelet,omitempty"`
	Drain   *Drain   `json:"drain,omitempty"`
	// Servers are where the coordinators are.
	Servers []string `json:"servers"`
	// CAPin is that of the authority that signs now.
	CAPin string `json:"caPin"`
	// Upgrade is the version of the agent to install, when it is this machine's turn.
	Upgrade string `json:"upgrade,omitempty"`
	Upkeep
	Overlay
}

// Kubelet says what to install and how the node registers.
type Kubelet struct {
	APIServer  string            `json:"apiServer"`
	ClusterCA  []byte            `json:"clusterCA"`
	ProviderID string            `json:"providerID"`
	Labels     map[string]string `json:"labels"`
	Taints     []corev1.Taint    `json:"taints"`
	Reserved   api.Reserved      `json:"reserved"`
	// SandboxImage is the pause image.
	SandboxImage string `json:"sandboxImage"`
	// Software is the wanted version of each component.
	Software map[Component]string `json:"software"`
	// ExternalCloud leaves the Node's addresses to the coordinator.
	ExternalCloud bool `json:"externalCloud,omitempty"`
	// NodeLost is set when something has deleted the Node, which a kubelet registers only as it starts.
	NodeLost bool `json:"nodeLost,omitempty"`
	// UserScript is set while a new machine starts.
	UserScript           string                        `json:"userScript,omitempty"`
	InstallNVIDIADrivers bool                          `json:"installNvidiaDrivers,omitempty"`
	Mirrors              map[api.RegistryHost][]string `json:"mirrors,omitempty"`
	Logins               []api.RegistryCredential      `json:"logins,omitempty"`
}

// Component is a piece of node software that the coordinator caches.
type Component string

// The components of a node.
const (
	ComponentKubelet    Component = "kubelet"
	ComponentContainerd Component = "containerd"
	ComponentRunc       Component = "runc"
	ComponentCNI        Component = "cni-plugins"
)

// Program is one executable of a component.
type Program struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// Drain asks the agent to empty its node.
type Drain struct {
	// Started tells one drain from the next.
	Started   time.Time `json:"started"`
	Voluntary bool      `json:"voluntary"`
}

// Update answers a poll: what changed since the cursor that was sent.
type Update struct {
	Cursor Cursor `json:"cursor"`
	// Desired is nil when it has not changed.
	Desired *Desired `json:"desired,omitempty"`
	// Hesitation spreads the agents' return when the coordinator is lost: each waits a random part of it.
	Hesitation api.Duration `json:"hesitation,omitzero"`
	Question   Question     `json:"question,omitzero"`
	Peers      PeerChanges  `json:"peers"`
}

// Cursor says what an agent has seen. The zero value asks for everything.
type Cursor struct {
	Desired string `json:"desired"`
	Peers   uint64 `json:"peers"`
	// Digest sums up the peers, for a coordinator that has started since and does not remember Peers.
	Digest uint64 `json:"digest,omitempty"`
}

// Path returns what to poll for the changes since the cursor.
func (c Cursor) Path() string {
	return fmt.Sprintf("%s?desired=%s&peers=%d&digest=%d", PathDesired, url.QueryEscape(c.Desired), c.Peers, c.Digest)
}

// Report is what an agent says of its own machine.
type Report struct {
	// Bootstrapped means that the overlay is up and, on a worker, the kubelet has been started.
	Bootstrapped bool         `json:"bootstrapped"`
	Activity     string       `json:"activity,omitempty"`
	Error        string       `json:"error,omitempty"`
	Drain        *DrainReport `json:"drain,omitempty"`
	// NoSandbox is why the sandbox image cannot be pulled, once that has lasted. No pod can start without it.
	NoSandbox string `json:"noSandbox,omitempty"`
	Facts     *Facts `json:"facts,omitempty"`
	UpkeepReport
	OverlayReport
}

// Facts are the part of a Report that is stored.
type Facts struct {
	AgentVersion string   `json:"agentVersion"`
	GPUs         api.GPUs `json:"gpus"`
}

// DrainReport is the progress of the drain that started at a given time.
type DrainReport struct {
	Started time.Time `json:"started"`
	drain.Progress
}

// Certificate carries a request for a certificate one way, and the certificate the other, in PEM.
type Certificate struct {
	PEM []byte `json:"pem"`
}
