package lifecycle

import (
	"cmp"
	"time"

	"drover.dev/drover/pkg/api"
)

// Hold records an operator's wish to drain a machine and keep it. The drain waits for disruption budgets as long as it takes.
func Hold(m *api.Machine, now time.Time) error {
	switch {
	case m.Role == api.Adopted:
		return conflict("machine %s is only adopted, and its pods are not Drover's to move: use `kubectl drain`", m.Name)
	case m.Phase == api.Draining && m.Removal.Then == api.ThenHold:
		return nil
	case m.Phase == api.Draining && !m.Removal.Voluntary:
		return conflict("machine %s is being drained already: %s", m.Name, m.Removal.Reason)
	case m.Phase != api.Ready && m.Phase != api.Draining:
		return conflict("machine %s is %s: only a Ready machine can be drained", m.Name, m.Phase)
	}
	if m.Replacement != nil && m.Replacement.Cause != api.ForRecreate {
		m.Replacement = nil
	}
	Remove(m, api.Removal{Reason: "drained by an operator", Then: api.ThenHold, Patient: true}, now)
	m.Held = true
	return nil
}

// Release ends a Hold, and calls off a drain that was Drover's own idea.
func Release(m *api.Machine, now time.Time) error {
	switch {
	case m.Phase == api.Draining && m.Removal.Then == api.ThenHold:
		reopen(m, now)
	case m.Phase == api.Draining && m.Removal.Voluntary:
		upgrade := m.Removal.Then == api.ThenUpgrade
		if callOff(m, "uncordoned by an operator", now); upgrade {
			m.CalledOff.Cause = api.ForUpdate
		}
	case m.Phase == api.Draining:
		return conflict("the drain of machine %s cannot be called off: %s", m.Name, m.Removal.Reason)
	case m.Phase != api.Ready:
		return conflict("machine %s is %s: only a Ready machine can be uncordoned", m.Name, m.Phase)
	}
	m.Held = false
	return nil
}

// Recreate records an operator's wish for a new machine in the place of one in any phase.
func Recreate(m *api.Machine, now time.Time) error {
	const reason = "recreated by an operator"
	if m.SelfManaged() {
		return conflict("machine %s is self-managed, so there is no server to buy: delete it and join the host again", m.Name)
	}
	Renew(m, api.ForRecreate, reason, false, now)
	// Only a machine that serves has anything to gain from waiting for its successor.
	if m.Phase != api.Ready && (m.Phase != api.Draining || m.Removal.Then == api.ThenSuspend) {
		Remove(m, api.Removal{Reason: reason}, now)
	}
	return nil
}

// Refit gives a suspended machine today's price, or another type that its snapshot can boot on. Spot stays spot while
// the Fleet offers it.
func Refit(m *api.Machine, offers []api.Offer, as api.InstanceType) error {
	var best *api.Offer
	for i, o := range offers {
		fits := o.InstanceType == cmp.Or(as, m.InstanceType) && o.Zone == m.Zone && o.Arch == m.Arch && o.DiskGiB >= m.DiskGiB
		if o.CapacityType == api.Spot && (m.CapacityType != api.Spot || o.SoldOut) {
			continue
		}
		if fits && (best == nil || o.CapacityType == m.CapacityType) {
			best = &offers[i]
		}
	}
	switch {
	case best != nil:
		m.Offer, m.SoldOut = *best, false
	case as != "" && as != m.InstanceType:
		return api.Invalid("instanceType", "Fleet %s offers no %s in %s that is %s and has a disk of %d GiB: choose another type, or let the Fleet allow this one",
			m.Fleet, as, m.Zone, m.Arch, m.DiskGiB)
	}
	return nil
}
