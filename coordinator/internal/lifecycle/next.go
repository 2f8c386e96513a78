// Package lifecycle takes each machine from the intent to buy it to the cloud's word that it is gone, by way of drains,
// replacements and suspensions.
//
// Next is pure, and says what to record and what to do. The Controller commits the one before it does the other.
// Other packages decide that a machine should go, and record that with Remove, Replace, Renew or Suspend.
package lifecycle

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

// lookTime is how long the coordinator must have been able to see before it holds silence against a machine.
const lookTime = 30 * time.Second

// Facts is what the coordinator sees of one machine.
type Facts struct {
	// Node is nil if the machine has none.
	Node  *corev1.Node
	Agent presence.Agent
	// SeeingSince is when the view of the cluster last became fresh, or zero while it is not.
	SeeingSince time.Time
	// Compensate is whether the Fleet replaces a spot machine on its notice.
	Compensate bool

	// The rest is filled in for a Draining machine only.

	// FellowsOpen is set while a machine that leaves together with this one still takes pods.
	FellowsOpen  bool
	LocalVolumes []string
	// DaemonClaims counts the volume claims of the pods that a drain leaves in place.
	DaemonClaims int
}

func (f Facts) blind() bool { return f.SeeingSince.IsZero() }

// Action is work for a machine outside the store.
type Action string

// The actions. Each is safe to repeat.
const (
	Wait         Action = ""
	Create       Action = "create"
	Cordon       Action = "cordon"
	Drain        Action = "drain"
	Uncordon     Action = "uncordon"
	Snapshot     Action = "snapshot"
	Park         Action = "delete the server"
	RestoreNode  Action = "restore the Node's labels"
	DropSnapshot Action = "delete the snapshot"
	Delete       Action = "delete"
)

// Step is what comes next for a machine: a change to its record, or else an action.
type Step struct {
	Change func(*api.Machine)
	Action Action
}

func change(edit func(*api.Machine)) Step { return Step{Change: edit} }

// Next returns a machine's next step.
func Next(m *api.Machine, f Facts, now time.Time) Step {
	switch {
	case !m.Phase.Running():
		return Step{}
	case m.Phase == api.Deleting:
		return Step{Action: Delete}
	case m.Phase == api.Suspending:
		return suspending(m, f, now)
	case f.Agent.Notice != nil && m.Notice == nil && m.CapacityType == api.Spot:
		reported, compensate := *f.Agent.Notice, f.Compensate
		return change(func(m *api.Machine) { takeNotice(m, reported, compensate, now) })
	}
	if cidr := podCIDR(f.Node); cidr != m.PodCIDR && (cidr.IsValid() || !f.blind()) {
		return change(func(m *api.Machine) { m.PodCIDR = cidr })
	}
	if m.Phase == api.Draining {
		return draining(m, f, now)
	}
	if m.Phase.Starting() {
		if step := starting(m, f, now); step.Change != nil || step.Action != Wait {
			return step
		}
	}
	switch {
	case !m.SelfManaged() && m.Server.ID == "":
		return Step{Action: Create}
	case m.Held && f.Node != nil && !f.Node.Spec.Unschedulable && !f.blind():
		// Somebody ran kubectl uncordon.
		return change(func(m *api.Machine) { m.Held = false })
	case !m.Held && f.Node != nil && drain.Cordoned(f.Node):
		return Step{Action: Uncordon}
	case m.Phase == api.Ready && m.Suspension != nil:
		return Step{Action: DropSnapshot}
	}
	return Step{}
}

func podCIDR(node *corev1.Node) netip.Prefix {
	if node != nil {
		for _, cidr := range node.Spec.PodCIDRs {
			if prefix, err := netip.ParsePrefix(cidr); err == nil && prefix.Addr().Is4() {
				return prefix
			}
		}
	}
	return netip.Prefix{}
}

// longestNotice is AWS's, and the most that GCP can be asked for.
const longestNotice = 2 * time.Minute

// takeNotice acts on an agent's word alone. That word therefore counts once, and costs the agent its own machine.
func takeNotice(m *api.Machine, reported agentapi.NoticeReport, compensate bool, now time.Time) {
	const reason = "the cloud is taking it back"
	m.Notice = &api.Notice{At: now, ReclaimAt: now.Add(min(max(reported.ReclaimAt.Sub(now), 0), longestNotice))}
	switch {
	case m.SnapshotMatters():
		Fail(m, api.Removal{Reason: reason}, now)
		return
	case m.Phase == api.Draining && m.Removal.Then == api.ThenSuspend:
		// The snapshot is its data's only chance.
		return
	}
	wasLeaving := m.Phase == api.Draining && m.Removal.Then == api.ThenDelete
	// The pods of a starting machine, and those that the agent has evicted by itself, are pending and are bought for as
	// any others are. A successor is bought again by the machine that waits for it.
	boughtAnyway := m.Phase.Starting() || reported.Alone || len(m.Replaces) > 0
	if m.Replacement != nil || compensate && !wasLeaving && !boughtAnyway {
		Renew(m, api.ForNotice, reason, false, now)
	}
	Remove(m, api.Removal{Reason: reason, DrainBy: now.Add(longestNotice)}, now)
}
