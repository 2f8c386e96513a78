package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/api"
)

func starting(m *api.Machine, f Facts, now time.Time) Step {
	restoring := m.Suspension != nil && !m.Suspension.Restored
	reached := m.Phase
	switch {
	case m.Role == api.Adopted && !f.Agent.Bootstrapped:
	case m.Suspension != nil && m.Enrolment.KeyHash == "":
		// Whatever is seen is left over from before the suspension.
	case kube.NodeReady(f.Node) && !restoring:
		reached = api.Ready
	case f.Node != nil:
		reached = api.Joined
	case f.Agent.Bootstrapped && m.Phase != api.Joined:
		reached = api.Bootstrapped
	}
	if reached != m.Phase {
		return change(func(m *api.Machine) { m.Advance(reached, now) })
	}
	// After an outage the machine gets a moment to show itself, unless the whole deadline passed in plain sight.
	watched := !f.blind() && (now.Sub(f.SeeingSince) > lookTime || f.SeeingSince.Before(m.Started()))
	if !m.SelfManaged() && now.After(m.JoinBy) && watched {
		reason := fmt.Sprintf("not Ready after %s: it reached %s; %s", api.Duration(m.JoinBy.Sub(m.Started())), m.Phase, lastWord(m, f))
		return change(func(m *api.Machine) { Fail(m, api.Removal{Reason: reason, Failed: true}, now) })
	}
	if restoring && m.Phase == api.Joined {
		return Step{Action: RestoreNode}
	}
	return Step{}
}

// Fail gives up a machine's start. One that was resuming goes back to its snapshot, and any other is removed.
func Fail(m *api.Machine, removal api.Removal, now time.Time) {
	if !m.SnapshotMatters() {
		Remove(m, removal, now)
		return
	}
	m.CalledOff = &api.CalledOff{Reason: "it could not be resumed: " + removal.Reason, At: now}
	m.Removal = &api.Removal{Reason: m.Suspension.Reason, At: now, Then: api.ThenSuspend}
	m.Enter(api.Suspending, now)
}

// lastWord is the best clue to why a machine has not come up.
func lastWord(m *api.Machine, f Facts) string {
	if f.Agent.Error != "" {
		return strings.TrimPrefix(f.Agent.Activity+": "+f.Agent.Error, ": ")
	}
	if f.Node != nil {
		for _, c := range f.Node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return cmp.Or(f.Agent.Trouble, "its kubelet says: "+c.Message)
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
