package lifecycle

import (
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Remove records the intent to take a machine out of service. One that may hold pods is drained first.
func Remove(m *api.Machine, removal api.Removal, now time.Time) {
	switch {
	case m.Phase.Gone(), m.Phase == api.Deleting, m.Phase == api.Draining && !outranks(removal, *m.Removal):
		return
	case removal.Voluntary && (m.Held || m.Phase == api.Suspending || m.SnapshotMatters()):
		return
	}
	holdsPods := m.Phase == api.Joined || m.Phase == api.Ready || m.Phase == api.Draining
	removal.ServerGone = m.Phase == api.Suspended
	if m.Replacement != nil && m.Replacement.Voluntary && !removal.Voluntary {
		m.Replacement = nil
	}
	removal.At, m.Removal, m.CalledOff = now, &removal, nil
	// An adopted host's pods are not Drover's to move.
	if !holdsPods || removal.Failed || m.Role == api.Adopted {
		m.Enter(api.Deleting, now)
		return
	}
	if removal.DrainBy.IsZero() && !removal.Patient {
		if removal.DrainBy = now.Add(ForcedDrainTime); removal.Voluntary {
			removal.DrainBy = now.Add(VoluntaryDrainTime)
		}
	}
	m.Enter(api.Draining, now)
}

// outranks reports whether a removal takes the place of one that is under way.
func outranks(next, current api.Removal) bool {
	switch {
	case next.Voluntary:
		return false
	case current.Voluntary, current.Patient:
		return true
	case next.Then != api.ThenDelete:
		return false
	}
	return current.Then != api.ThenDelete || !next.DrainBy.IsZero() && next.DrainBy.Before(current.DrainBy)
}

// reopen returns a machine to service.
func reopen(m *api.Machine, now time.Time) {
	m.Removal = nil
	m.Enter(api.Ready, now)
}

// callOff gives up what Drover chose to do with a machine, and records why.
func callOff(m *api.Machine, reason string, now time.Time) {
	m.CalledOff = &api.CalledOff{Reason: reason, At: now}
	if m.Replacement != nil && m.Replacement.Voluntary {
		m.CalledOff.Cause, m.Replacement = m.Replacement.Cause, nil
	}
	if m.Phase == api.Draining || m.Phase == api.Suspending {
		reopen(m, now)
	}
}

// callOffAll is callOff, and gives up a Replacement of any cause.
func callOffAll(m *api.Machine, reason string, now time.Time) {
	if callOff(m, reason, now); m.Replacement != nil {
		giveUp(m, reason, now)
	}
}

func conflict(format string, args ...any) error {
	return api.Errorf(http.StatusConflict, format, args...)
}

// Suspend records the intent to drain a machine, snapshot its disk and delete its server. A voluntary suspension is
// called off if the drain cannot finish; any other goes ahead after ForcedDrainTime.
func Suspend(m *api.Machine, reason string, voluntary bool, now time.Time) error {
	switch {
	case m.SelfManaged():
		return conflict("machine %s is self-managed, and only a cloud machine can be suspended: drain it instead", m.Name)
	case m.Phase == api.Suspending, m.Phase == api.Suspended, m.Phase == api.Draining && m.Removal.Then == api.ThenSuspend:
		return nil
	case m.Notice != nil:
		return conflict("the cloud is taking machine %s back, which leaves no time for a snapshot", m.Name)
	case m.Phase != api.Ready && (m.Phase != api.Draining || !m.Removal.Voluntary && !m.Removal.Patient):
		return conflict("machine %s is %s: only a Ready machine can be suspended", m.Name, m.Phase)
	case m.Replacement != nil && m.Replacement.Cause == api.ForRecreate:
		return conflict("machine %s is being recreated", m.Name)
	case m.Suspension != nil:
		return conflict("the last snapshot of machine %s is still being removed: try again in a moment", m.Name)
	}
	if m.Phase == api.Draining {
		reopen(m, now)
	}
	m.Replacement, m.Held = nil, false
	Remove(m, api.Removal{Reason: reason, Then: api.ThenSuspend, Voluntary: voluntary}, now)
	return nil
}

// Resume records the intent to bring a suspended machine back on a new server, if the limits have room for it.
func Resume(tx *store.Tx, name api.MachineName, now time.Time) error {
	m, err := records.FindMachine(tx.State, name)
	if err != nil || m.Phase.Starting() && m.Suspension != nil {
		return err
	}
	if m.Phase != api.Suspended {
		return conflict("machine %s is %s: only a Suspended machine can be resumed", name, m.Phase)
	}
	fleet, usage := records.Fleets.Get(tx.State, m.Fleet), records.UsageOf(tx.State)
	if fleet.Ended(now) {
		return conflict("Fleet %s has ended: extend its spec.end.date first", m.Fleet)
	}
	if limit := usage.Exceeded(tx.State, fleet, &m.Offer); limit != "" {
		return conflict("%s: raise it, or remove a machine first", limit)
	}
	records.EditMachine(tx, m, func(m *api.Machine) {
		m.Resumes++
		m.JoinBy, m.Removal, m.CalledOff = now.Add(fleet.Spec.JoinTimeout.Std()), nil, nil
		m.Enter(api.Resuming, now)
	})
	return nil
}

// finish ends a machine's life.
func finish(m *api.Machine, now time.Time) {
	m.Suspension, m.Replaces = nil, nil
	if m.Removal.Failed {
		m.Enter(api.Failed, now)
	} else {
		m.Enter(api.Deleted, now)
	}
}
