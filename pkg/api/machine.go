package api

import (
	"maps"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// MachineName names a machine and its Node. A name can be used again once its machine is gone.
type MachineName string

// MachineID identifies a machine for good.
type MachineID string

// ServerID is a cloud's name for a server.
type ServerID string

// Role says what the agent does on a host.
type Role string

const (
	// Worker hosts get their kubelet from the agent.
	Worker Role = "worker"
	// Adopted hosts have a kubelet already, and only join the overlay.
	Adopted Role = "adopt"
)

// Machine is one node for its whole life, whichever server carries it.
type Machine struct {
	Name    MachineName `json:"name"`
	ID      MachineID   `json:"id"`
	Role    Role        `json:"role"`
	Phase   Phase       `json:"phase"`
	Fleet   FleetName   `json:"fleet" doc:"Empty for a self-managed machine."`
	Account AccountName `json:"account,omitempty"`
	Offer
	Stages            []Stage   `json:"stages"`
	Reason            string    `json:"reason,omitempty" doc:"Why the machine was bought."`
	Template          Template  `json:"template,omitzero" doc:"How the machine was set up."`
	JoinBy            time.Time `json:"joinBy,omitzero"`
	KubernetesVersion string    `json:"kubernetesVersion,omitempty" doc:"Of the kubelet that the agent installs."`
	Resumes           int       `json:"resumes,omitempty" doc:"How often a new server has been ordered from a snapshot."`

	Server    Server       `json:"server,omitzero"`
	OverlayIP netip.Addr   `json:"overlayIP"`
	PodCIDR   netip.Prefix `json:"podCIDR,omitzero"`
	Enrolment Enrolment    `json:"enrolment,omitzero"`

	Supplement  bool          `json:"supplement,omitempty" doc:"On-demand, bought because no spot was to be had."`
	Balancers   []string      `json:"balancers,omitempty" doc:"The load balancers that may be sending it traffic."`
	Held        bool          `json:"held,omitempty" doc:"Drained by an operator, and left alone until it is uncordoned."`
	Replaces    []MachineName `json:"replaces,omitempty" doc:"The machines that are waiting for this one, or moving their pods to it."`
	Replacement *Replacement  `json:"replacement,omitempty"`
	Notice      *Notice       `json:"notice,omitempty"`
	Removal     *Removal      `json:"removal,omitempty"`
	Suspension  *Suspension   `json:"suspension,omitempty"`
	CalledOff   *CalledOff    `json:"calledOff,omitempty"`

	Live Live `json:"live,omitzero"`
}

// Server is what the cloud has told about a machine's server.
type Server struct {
	ID        ServerID   `json:"id"`
	PublicIP  netip.Addr `json:"publicIP,omitzero"`
	PrivateIP netip.Addr `json:"privateIP,omitzero"`
	CreatedAt time.Time  `json:"createdAt"`
}

// Live is what the coordinator sees of a machine right now. It is never stored.
type Live struct {
	AgentConnected bool     `json:"agentConnected"`
	NodeReady      bool     `json:"nodeReady"`
	Cordoned       bool     `json:"cordoned"`
	Pods           int      `json:"pods"`
	BarePods       []string `json:"barePods,omitempty" doc:"Pods that no controller would recreate."`
	LocalVolumes   []string `json:"localVolumes,omitempty" doc:"PersistentVolumes whose data is on the machine's own disk."`
	NetworkPolicy  string   `json:"networkPolicy,omitempty" doc:"Why the cluster's network policies are not enforced on the machine."`
	Activity       string   `json:"activity,omitempty"`
	Error          string   `json:"error,omitempty"`
}

// ProviderID is the Node's spec.providerID.
func (id MachineID) ProviderID() string { return "drover://" + string(id) }

// SelfManaged reports whether the machine is the operator's own.
func (m *Machine) SelfManaged() bool { return m.Fleet == "" }

// Outgoing reports whether the machine is leaving or about to be replaced. It then uses up its Fleet's disruption budget.
func (m *Machine) Outgoing() bool {
	return m.Phase.Running() && (m.Phase.Leaving() || m.Replacement != nil)
}

// Counted reports whether the machine counts towards its Fleet's size. One that is being replaced does until its
// successor is bought, and one under notice that gets no successor does until it is gone.
func (m *Machine) Counted() bool {
	switch {
	case !m.Phase.Running():
		return false
	case m.Replacement != nil:
		return m.Replacement.Renewal && len(m.Replacement.By) == 0
	case m.Phase == Draining && (m.Removal.Then == ThenHold || m.Removal.Then == ThenUpgrade):
		return true
	}
	return !m.Phase.Leaving() || m.Notice != nil
}

// Settled reports whether the machine is in service and part of no operation, so that Drover may start one.
func (m *Machine) Settled() bool {
	return m.Phase == Ready && !m.Held && m.Replacement == nil && len(m.Replaces) == 0
}

// NodeLabels returns every label that Drover gives the machine's Node.
func (m *Machine) NodeLabels() labels.Set { return NodeLabels(&m.Offer, m.Fleet, m.Template.Labels) }

// NodeLabels returns the labels of a node made from an offer, for a Fleet with its own labels.
func NodeLabels(o *Offer, fleet FleetName, own map[string]string) labels.Set {
	set := o.Labels()
	set[LabelFleet] = string(fleet)
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	maps.Copy(set, own)
	return set
}
