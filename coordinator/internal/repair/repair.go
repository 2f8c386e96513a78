// Package repair replaces cloud machines that have stopped working, unless so many have that the fault lies elsewhere.
package repair

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// massShare is the share of machines above which they count as failing together, if they are more than one.
	massShare = 0.25
	// A Fleet's repairs rest for relapseTime once mostRelapses machines have needed one that soon after their start.
	relapseTime  = time.Hour
	mostRelapses = 3
	// retryAfter is the pause after a repair that was given up.
	retryAfter = 30 * time.Minute
)

// outages holds when the present mass failure was noticed, so that it is told once however often the leader changes.
const (
	outages store.Table[string, time.Time] = "outages"
	current string                         = "current"
)

// Controller runs on the leader.
type Controller struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Guard    *disruption.Guard
}

// illness is what is wrong with a machine, and since when this leader has seen it.
type illness struct {
	what  string
	since time.Time
}

// Run repairs until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var ill map[api.MachineID]illness
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		if c.View.Trouble() != nil {
			ill = nil
			return
		}
		now := time.Now()
		ill = c.examine(c.Store.State(), ill, now)
		if err := c.Store.Update(ctx, func(tx *store.Tx) error { c.decide(tx, ill, now); return nil }); err != nil && ctx.Err() == nil {
			slog.Error("cannot record repairs", "error", err)
		}
	})
}

// inService reports whether a machine is one that repair looks after.
func inService(m *api.Machine) bool { return m.Phase == api.Ready && !m.SelfManaged() && !m.Held }

func (c *Controller) examine(s *store.State, before map[api.MachineID]illness, now time.Time) map[api.MachineID]illness {
	ill := map[api.MachineID]illness{}
	for _, m := range records.Machines.All(s) {
		if !inService(m) {
			continue
		}
		found := illness{since: now}
		if earlier, known := before[m.ID]; known {
			found.since = earlier.since
		}
		switch node, noSandbox := c.View.NodeOf(m), c.Presence.Of(m.ID, now).NoSandbox; {
		case node == nil:
			found.what = "its Node is gone"
		case !kube.NodeReady(node):
			found.what = "its Node is not Ready"
		case noSandbox != "":
			found.what = "it cannot pull the sandbox image: " + noSandbox
		default:
			continue
		}
		ill[m.ID] = found
	}
	return ill
}

// tally counts a group of machines.
type tally struct{ all, ill, relapses int }

func (t tally) mass() bool { return t.ill > 1 && float64(t.ill) > massShare*float64(t.all) }

func repairing(m *api.Machine) bool {
	return m.Replacement != nil && m.Replacement.Cause == api.ForRepair
}

func count(s *store.State, ill map[api.MachineID]illness, now time.Time) (cluster tally, fleets map[api.FleetName]tally) {
	fleets = map[api.FleetName]tally{}
	for _, m := range records.Machines.All(s) {
		t := fleets[m.Fleet]
		if inService(m) {
			t.all, cluster.all = t.all+1, cluster.all+1
		}
		if _, is := ill[m.ID]; is && inService(m) {
			t.ill, cluster.ill = t.ill+1, cluster.ill+1
		}
		if repairing(m) && m.Replacement.At.Sub(m.Started()) < relapseTime && now.Sub(m.Replacement.At) < relapseTime {
			t.relapses++
		}
		fleets[m.Fleet] = t
	}
	return cluster, fleets
}

func (c *Controller) decide(tx *store.Tx, ill map[api.MachineID]illness, now time.Time) {
	cluster, fleets := count(tx.State, ill, now)
	alert(tx, cluster, fleets, now)
	for _, m := range records.Machines.All(tx.State) {
		found, isIll := ill[m.ID]
		held := cluster.mass() || fleets[m.Fleet].mass()
		switch {
		case !inService(m):
		case repairing(m) && !isIll && c.Presence.Of(m.ID, now).Connected:
			records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.CallOffReplacement(m, "it has recovered", now) })
		case repairing(m) && held:
			records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.CallOffReplacement(m, "many machines have failed together", now) })
		case isIll && !held:
			c.treat(tx, m, found, fleets[m.Fleet], now)
		}
	}
}

func (c *Controller) treat(tx *store.Tx, m *api.Machine, found illness, t tally, now time.Time) {
	fleet := records.Fleets.Get(tx.State, m.Fleet)
	policy := fleet.Spec.Repair
	gaveUp := m.CalledOff != nil && m.CalledOff.Cause == api.ForRepair && m.CalledOff.At.After(found.since) && now.Sub(m.CalledOff.At) < retryAfter
	if !*policy.Enabled || now.Sub(found.since) < policy.After.Std() || gaveUp || m.Replacement != nil && !m.Replacement.Voluntary {
		return
	}
	tell := func(severity api.Severity, subject, message string) {
		// A day's worth of leaders agree on this key.
		notify.Post(tx, notify.Key(fmt.Sprint(subject, m.ID, now.Truncate(24*time.Hour).Unix())), api.Notification{
			Severity: severity, Fleet: m.Fleet, Machine: m.Name, Subject: fmt.Sprintf(subject, m.Name), Message: "Why: " + found.what + ". " + message,
		}, now)
	}
	const kept = "Machine %s is unhealthy and is not replaced"
	if volumes := c.Guard.LocalVolumes(m.Name); len(volumes) > 0 {
		tell(api.SeverityFailure, kept, fmt.Sprintf("It holds the local PersistentVolume %s. To give that up, run `drover machines recreate %s`.", strings.Join(volumes, ", "), m.Name))
		return
	}
	if t.relapses >= mostRelapses {
		tell(api.SeverityFailure, kept, fmt.Sprintf("%d new machines of its Fleet have failed within the hour, so another would too: check the Fleet's template.", t.relapses))
		return
	}
	// A machine that is being replaced anyway has its share of the budget.
	if more, _ := disruption.Allowed(tx.State, fleet, now); more > 0 || m.Replacement != nil {
		records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Renew(m, api.ForRepair, found.what, false, now) })
		tell(api.SeverityWarning, "Machine %s is unhealthy and is being replaced", "")
	}
}

func alert(tx *store.Tx, cluster tally, fleets map[api.FleetName]tally, now time.Time) {
	worst, where := cluster, "the cluster"
	for _, name := range slices.Sorted(maps.Keys(fleets)) {
		if !worst.mass() {
			worst, where = fleets[name], "Fleet "+string(name)
		}
	}
	if !worst.mass() {
		outages.Delete(tx, current)
		return
	}
	if outages.Get(tx.State, current) != nil {
		return
	}
	outages.Put(tx, current, &now)
	notify.Post(tx, notify.Key(fmt.Sprint("mass-failure/", now.UnixNano())), api.Notification{
		Severity: api.SeverityFailure, Subject: "Many machines are unhealthy together, and none is replaced",
		Message: fmt.Sprintf("%d of the %d machines of %s are unhealthy. That points at the network or the control plane, where new machines "+
			"would not help. Run `drover doctor`; `drover machines recreate` replaces a machine regardless.", worst.ill, worst.all, where),
	}, now)
}
