package scaledown

import (
	"slices"
	"time"

	"drover.dev/drover/pkg/api"
)

const (
	// After a drain that was called off a machine is left in peace for long. A swap that fell through earlier cost it nothing.
	afterFailedDrain = 30 * time.Minute
	afterFailedSwap  = 2 * time.Minute
	// mostMoves is how often the same pods are moved before the planner is taken to be wrong about them.
	mostMoves      = 3
	afterMostMoves = 24 * time.Hour
	// youth is for how many times scaleDown.after a pod is taken to be short-lived. Moving such pods seldom pays.
	youth = 3
)

// timing is when a machine may go, and what it waits for until then.
type timing struct {
	// at is zero if no clock is running.
	at      time.Time
	waiting string
	// clocks tells which have run out by then, and both when the last of them does.
	clocks
	both time.Time
}

type clocks struct{ underused, steady bool }

func (t *timing) notBefore(at time.Time, waiting string) {
	if at.After(t.at) {
		t.at, t.waiting = at, waiting
	}
}

func (w *watch) timing(now time.Time) timing {
	m, policy := w.machine, w.fleet.Spec.ScaleDown
	var under, steady time.Time
	if !w.underSince.IsZero() {
		under = w.underSince.Add(policy.After.Std())
	}
	unsteady := "its pods have not yet stayed the same for spec.scaleDown.after"
	if *policy.Consolidate {
		steady = w.steadySince.Add(policy.After.Std())
		if grown := w.grownAt(); under.IsZero() && grown.After(steady) {
			steady, unsteady = grown, "it is well used, and its pods are so young that they may soon end by themselves"
		}
	}
	t := timing{at: now}
	// Pods that leave together start the clocks moments apart, and the first to run out must not get the poorer move.
	soonSteady := w.load.Pods > 0 && steady.Sub(under) <= policy.After.Std()/2
	switch {
	case !under.IsZero() && (steady.IsZero() || steady.Equal(under) || steady.After(under) && !soonSteady):
		t.notBefore(under, "it has not yet been underused for spec.scaleDown.after")
	case !steady.IsZero():
		t.notBefore(steady, unsteady)
	default:
		return timing{}
	}
	t.notBefore(m.Reached(api.Ready).Add(policy.MinAge.Std()), "it is new, and left alone for spec.scaleDown.minAge")
	if off := m.CalledOff; off != nil {
		pause := afterFailedSwap
		if w.load.Pods > 0 && !m.Since().Before(off.At) {
			pause = afterFailedDrain
		}
		t.notBefore(off.At.Add(pause), "its last removal was called off, and it is left in peace for a while")
	}
	if w.moved.count >= mostMoves {
		t.notBefore(w.moved.at.Add(afterMostMoves), "its pods have been moved three times in a row")
	}
	t.notBefore(w.fleet.Spec.Disruption.OpensAt(t.at), "its Fleet's disruption windows are closed")
	if paid := w.paidUntil(t.at); *policy.UsePaidTime && paid.After(t.at) {
		// A window that holds no end of a paid hour must not keep the machine for ever.
		if policy := &w.fleet.Spec.Disruption; policy.OpensAt(paid).Equal(paid) || !slices.ContainsFunc(policy.Windows, shorterThan(m.BilledPer)) {
			t.notBefore(paid, "its hour is paid for")
			t.notBefore(policy.OpensAt(t.at), "its Fleet's disruption windows are closed")
		}
	}
	t.underused, t.steady = !under.IsZero() && !under.After(t.at), !steady.IsZero() && !steady.After(t.at)
	if t.both = under; steady.After(under) {
		t.both = steady
	}
	return t
}

// maySoonGo reports whether a machine is about to go for being empty, or holds only young pods that came by themselves.
func (w *watch) maySoonGo(now time.Time) bool {
	if w.load.Pods == 0 {
		return w.examined.at.IsZero()
	}
	return w.moved.count == 0 && now.Before(w.grownAt())
}

// grownAt is when its oldest pod is no longer taken to be short-lived.
func (w *watch) grownAt() time.Time {
	return w.oldestPod.Add(youth * w.fleet.Spec.ScaleDown.After.Std())
}

func shorterThan(d api.Duration) func(api.Window) bool {
	return func(w api.Window) bool { return w.Duration < d }
}

// paidUntil returns the first moment from t on at which the machine can start to go and be gone just before it is billed again.
func (w *watch) paidUntil(t time.Time) time.Time {
	// The start must leave time for the machines that the budget lets go first, and for new ones to boot.
	earliest, latest := 5*time.Minute+time.Duration(min(w.peers-1, 60))*10*time.Second, 30*time.Second
	if w.load.Pods > 0 {
		earliest, latest = earliest+5*time.Minute, 2*time.Minute
	}
	period := w.machine.BilledPer.Std()
	if period <= earliest {
		return t
	}
	switch left := period - t.Sub(w.machine.Server.CreatedAt)%period; {
	case left > earliest:
		return t.Add(left - earliest)
	case left < latest:
		return t.Add(left + period - earliest)
	}
	return t
}
