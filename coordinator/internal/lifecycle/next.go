// Package lifecycle takes each machine from the intent to buy it to the cloud's word that it is gone.
//
// Next is pure, and says what to record and what to do. The Controller commits the one before it does the other.
package lifecycle

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

const (
	// ForcedDrainTime is how long an operator's delete waits for pods.
	ForcedDrainTime = 2 * time.Minute
	// VoluntaryDrainTime is how long a drain that only saves money may take before it is called off.
	VoluntaryDrainTime = 10 * time.Minute
	// lookTime is how long the coordinator must have been able to see before it holds a deadline against a machine.
	lookTime = 30 * time.Second
)

// Facts is what the coordinator sees of one machine.
type Facts struct {
	// Node is nil if the machine has none.
	Node  *corev1.Node
	Agent presence.Agent
	// SeeingSince is when the view of the cluster last became fresh, or zero while it is not.
	SeeingSince time.Time
}

// Action is work for a machine outside the store.
type Action string

// The actions. Each is safe to repeat.
const (
	Wait     Action = ""
	Create   Action = "create"
	Drain    Action = "drain"
	Uncordon Action = "uncordon"
	Delete   Action = "delete"
)

// Step is what comes next for a machine: a change to its record, or else an action.
type Step struct {
	Change func(*api.Machine)
	Action Action
}

// Next returns a machine's next step.
func Next(m *api.Machine, f Facts, now time.Time) Step {
	switch {
	case !m.Phase.Running():
		return Step{}
	case m.Phase == api.Deleting:
		return Step{Action: Delete}
	case m.Phase == api.Draining:
		return draining(m, f, now)
	}
	if cidr := podCIDR(f.Node); cidr.IsValid() && cidr != m.PodCIDR {
		return Step{Change: func(m *api.Machine) { m.PodCIDR = cidr }}
	}
	if m.Phase.Starting() {
		if step := starting(m, f, now); step.Change != nil {
			return step
		}
	}
	switch {
	case !m.SelfManaged() && m.Server.ID == "":
		return Step{Action: Create}
	case f.Node != nil && drain.Cordoned(f.Node):
		return Step{Action: Uncordon}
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

func starting(m *api.Machine, f Facts, now time.Time) Step {
	reached := m.Phase
	switch {
	case m.Role == api.Adopted && !f.Agent.Bootstrapped:
	case kube.NodeReady(f.Node):
		reached = api.Ready
	case f.Node != nil:
		reached = api.Joined
	case f.Agent.Bootstrapped && m.Phase != api.Joined:
		reached = api.Bootstrapped
	}
	if reached != m.Phase {
		return Step{Change: func(m *api.Machine) { m.Advance(reached, now) }}
	}
	// After an outage the machine gets a moment to show itself, unless the whole deadline passed in plain sight.
	watched := !f.SeeingSince.IsZero() && (now.Sub(f.SeeingSince) > lookTime || f.SeeingSince.Before(m.Started()))
	if m.SelfManaged() || !now.After(m.JoinBy) || !watched {
		return Step{}
	}
	reason := fmt.Sprintf("not Ready after %s: it reached %s; %s", api.Duration(m.JoinBy.Sub(m.Started())), m.Phase, lastWord(m, f))
	return Step{Change: func(m *api.Machine) { Remove(m, api.Removal{Reason: reason, Failed: true}, now) }}
}

// lastWord is the best clue to why a machine has not come up.
func lastWord(m *api.Machine, f Facts) string {
	if f.Agent.Error != "" {
		return strings.TrimPrefix(f.Agent.Activity+": "+f.Agent.Error, ": ")
	}
	if f.Node != nil {
		for _, c := range f.Node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return "its kubelet says: " + c.Message
			}
		}
	}
	switch {
	case m.Server.ID == "" && m.Enrolment.KeyHash == "":
		return cmp.Or(f.Agent.Trouble, "the cloud never confirmed its server")
	case m.Enrolment.KeyHash == "":
		return "it never called: check that the image runs cloud-init, and that the server can reach the coordinator's address"
	case !f.Agent.Bootstrapped:
		return "its agent was last " + cmp.Or(f.Agent.Activity, "heard of when it enrolled")
	}
	return "its kubelet never registered: check that it can reach the API server, and that the control-plane hosts are adopted"
}

func draining(m *api.Machine, f Facts, now time.Time) Step {
	var progress drain.Progress
	if report := f.Agent.Drain; report != nil && report.Started.Equal(m.Removal.At) {
		progress = report.Progress
	}
	blind, late := f.SeeingSince.IsZero(), now.After(m.Removal.DrainBy)
	switch {
	case progress.State == drain.Done:
		return Step{Change: func(m *api.Machine) { m.Enter(api.Deleting, now) }}
	case m.Removal.Voluntary && (late || progress.State == drain.Refused):
		// Saving money never justifies overriding a disruption budget.
		return Step{Change: func(m *api.Machine) {
			callOff(m, "the drain could not finish: "+strings.Join(progress.Left, "; "), now)
		}}
	case !m.Removal.Voluntary && late:
		return Step{Change: func(m *api.Machine) {
			m.Removal.LeftPods = progress.Left
			m.Enter(api.Deleting, now)
		}}
	case !f.Agent.Connected && !blind:
		return Step{Action: Drain}
	}
	return Step{}
}
