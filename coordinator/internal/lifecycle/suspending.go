package lifecycle

import (
	"cmp"
	"maps"
	"net/netip"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

const (
	// quietTime is how long an agent gets to stop its services. systemd gives a container 90 seconds.
	quietTime = 3 * time.Minute
	// snapshotTime is generous, because the first snapshot of a large disk takes hours on AWS.
	snapshotTime = 12 * time.Hour
)

func beginSuspension(m *api.Machine, node *corev1.Node, now time.Time) {
	m.Suspension = &api.Suspension{Reason: m.Removal.Reason, At: now, Key: strconv.FormatInt(now.UnixMilli(), 36), Node: additionsTo(node, m)}
	m.Enter(api.Suspending, now)
}

// additionsTo returns what others than Drover and Kubernetes have put on a machine's Node.
func additionsTo(node *corev1.Node, m *api.Machine) (added api.NodeAdditions) {
	if node == nil {
		return added
	}
	own := m.NodeLabels()
	added.Labels, added.DoNotDisrupt = maps.Clone(node.Labels), node.Annotations[api.AnnotationDoNotDisrupt] == "true"
	maps.DeleteFunc(added.Labels, func(key, _ string) bool { return own.Has(key) })
	for _, t := range node.Spec.Taints {
		if !api.ReservedKey(t.Key) && !hasTaint(api.NodeTaints(m.Template.Taints), t) {
			added.Taints = append(added.Taints, api.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return added
}

func suspending(m *api.Machine, f Facts, now time.Time) Step {
	s := m.Suspension
	watched := min(now.Sub(s.At), now.Sub(f.SeeingSince))
	switch {
	case s.Confirmed:
		return Step{Action: Park}
	case s.Quiet && now.Sub(s.At) > snapshotTime:
		return change(func(m *api.Machine) {
			abandonSuspension(m, "the snapshot was not complete after "+api.Duration(snapshotTime).String(), now)
		})
	case s.Quiet:
		return Step{Action: Snapshot}
	case f.Agent.Quiet == s.Key:
		return change(func(m *api.Machine) { m.Suspension.Quiet = true })
	case f.blind():
	case !f.Agent.Connected && watched > lookTime:
		return change(func(m *api.Machine) {
			m.Suspension.Quiet, m.Removal.Warning = true, "its agent did not answer, so the snapshot is of a disk that was not flushed"
		})
	case watched > quietTime:
		reason := "its agent did not stop its services: " + cmp.Or(f.Agent.Error, "see `journalctl -u drover-agent`")
		return change(func(m *api.Machine) { abandonSuspension(m, reason, now) })
	}
	return Step{}
}

// abandonSuspension returns a machine to service. Its Suspension stays until whatever snapshot was made is gone.
func abandonSuspension(m *api.Machine, reason string, now time.Time) {
	if m.Phase == api.Suspending && !m.Suspension.Confirmed {
		callOff(m, "it could not be suspended: "+reason, now)
	}
}

// parked records that a machine has neither server nor Node, and that nothing on its disk speaks for it any more.
func parked(m *api.Machine, now time.Time) {
	m.Server, m.PodCIDR, m.Enrolment, m.Notice, m.Replaces = api.Server{}, netip.Prefix{}, m.Enrolment.Revoked(), nil, nil
	m.Suspension.Restored = false
	m.Enter(api.Suspended, now)
}
