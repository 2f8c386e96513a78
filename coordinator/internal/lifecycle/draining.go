package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
)

const (
	// ForcedDrainTime is how long an operator's delete waits for pods.
	ForcedDrainTime = 2 * time.Minute
	// VoluntaryDrainTime is how long a drain that only saves money may take before it is called off.
	VoluntaryDrainTime = 10 * time.Minute
	// closingTime is how much of a forced drain may go on waiting for the load balancers to let go.
	closingTime = 30 * time.Second
	// purchaseTime is how long the evictions under a notice wait for the replacement to be ordered. Pods that turned
	// pending before that would be bought for twice.
	purchaseTime = time.Second
	// DetachTime is how long an empty machine is kept for its volumes to detach. A volume that goes down with its server
	// stays locked to the dead node for six minutes.
	DetachTime = 90 * time.Second
)

// progressOf returns what has been reported of the drain that is under way.
func progressOf(m *api.Machine, f Facts) drain.Progress {
	if report := f.Agent.Drain; report != nil && report.Started.Equal(m.Removal.At) {
		return report.Progress
	}
	return drain.Progress{}
}

func draining(m *api.Machine, f Facts, now time.Time) Step {
	r, progress := m.Removal, progressOf(m, f)
	reclaimed := m.Notice != nil && now.After(m.Notice.ReclaimAt) && !f.Agent.Connected
	late := !r.DrainBy.IsZero() && !now.Before(r.DrainBy) || reclaimed
	switch {
	case !r.EmptyAt.IsZero():
		return emptied(m, f, now)
	case r.Evicting && progress.State == drain.Done:
		return change(func(m *api.Machine) { m.Removal.EmptyAt = now })
	case r.Voluntary && !r.Patient && (late || progress.State == drain.Refused):
		// Saving money never justifies overriding a disruption budget.
		reason := "the drain could not finish: " + cmp.Or(strings.Join(progress.Left, "; "), "its time ran out")
		return change(func(m *api.Machine) { callOff(m, reason, now) })
	case late:
		return change(func(m *api.Machine) {
			m.Removal.LeftPods, m.Removal.Warning, m.Removal.EmptyAt = progress.Left, "the drain did not finish", now
		})
	case !r.Evicting:
		return closing(m, f, now)
	case !f.Agent.Connected && !f.blind():
		return Step{Action: Drain}
	}
	return Step{}
}

// closing keeps new pods and new requests away from a machine before its first eviction.
func closing(m *api.Machine, f Facts, now time.Time) Step {
	waited, open := now.Sub(m.Removal.At), f.Node != nil && !f.Node.Spec.Unschedulable
	closed := !open && !f.blind() && !f.FellowsOpen && len(m.Balancers) == 0 || !m.Removal.Voluntary && waited >= closingTime
	if m.Notice != nil {
		r := m.Replacement
		closed = r == nil || len(r.By) > 0 || r.Waiting != "" || waited >= purchaseTime
	}
	switch {
	case closed:
		return change(func(m *api.Machine) { m.Removal.Evicting = true })
	case open:
		return Step{Action: Cordon}
	}
	return Step{}
}

// emptied does what follows a drain.
func emptied(m *api.Machine, f Facts, now time.Time) Step {
	r := m.Removal
	// A volume may have been claimed since the decision, and only an operator can give up its data.
	unasked := r.Then == api.ThenDelete && (r.Voluntary || m.Replacement != nil && m.Replacement.Cause == api.ForRepair)
	switch {
	case r.Then == api.ThenHold:
		return change(func(m *api.Machine) { reopen(m, now) })
	case r.Then == api.ThenUpgrade:
		return upgrading(m, f, now)
	case unasked && f.blind():
		return Step{}
	case unasked && len(f.LocalVolumes) > 0:
		reason := "it holds the local PersistentVolume " + strings.Join(f.LocalVolumes, ", ")
		return change(func(m *api.Machine) { callOffAll(m, reason, now) })
	}
	warning := r.Warning
	if warning == "" && kube.NodeReady(f.Node) && len(f.Node.Status.VolumesAttached) > f.DaemonClaims {
		if now.Sub(r.EmptyAt) < DetachTime {
			return Step{}
		}
		warning = fmt.Sprintf("volume %s had not detached after %s", f.Node.Status.VolumesAttached[0].Name, api.Duration(DetachTime))
	}
	return change(func(m *api.Machine) {
		if m.Removal.Warning = warning; r.Then == api.ThenSuspend {
			beginSuspension(m, f.Node, now)
		} else {
			m.Enter(api.Deleting, now)
		}
	})
}

// upgrading waits for the new kubelet without a deadline: the machine stays cordoned until it works or is rolled back.
func upgrading(m *api.Machine, f Facts, now time.Time) Step {
	switch to := m.Removal.UpgradeTo; {
	case m.KubernetesVersion != to:
		return change(func(m *api.Machine) { m.KubernetesVersion = to })
	case kube.NodeReady(f.Node) && f.Node.Status.NodeInfo.KubeletVersion == "v"+to:
		return change(func(m *api.Machine) { reopen(m, now) })
	}
	return Step{}
}
