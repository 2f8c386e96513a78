package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// MostFailures is how many new machines may fail before a renewal is given up.
const MostFailures = 3

// lastChance is how long a recreate keeps trying to buy once the old machine has gone. It outlasts a Fleet's first pauses.
const lastChance = time.Minute

// Swap is a planned exchange of machines.
type Swap struct {
	Old []*api.Machine
	// New may be empty, if the pods fit on machines that exist.
	New       []purchase.Order
	Cause     api.Cause
	Reason    string
	Voluntary bool
}

// Replace buys the new machines and returns them. The old ones are drained and deleted once all of those are Ready, and
// stay if one fails. After an error the transaction must not be committed.
func Replace(tx *store.Tx, swap Swap, now time.Time) ([]*api.Machine, error) {
	for _, old := range swap.Old {
		if m := records.Machines.Get(tx.State, old.Name); m == nil || m.ID != old.ID || !m.Settled() {
			return nil, fmt.Errorf("machine %s has changed since the plan was made", old.Name)
		}
	}
	for _, old := range swap.Old {
		records.EditMachine(tx, old, func(m *api.Machine) {
			m.Replacement, m.CalledOff = &api.Replacement{Cause: swap.Cause, Reason: swap.Reason, At: now, Voluntary: swap.Voluntary}, nil
			if len(swap.New) == 0 {
				retire(m, now)
			}
		})
	}
	return Succeed(tx, swap.Old, swap.New, now)
}

// Renew records the intent to replace one machine by another like it. Package successor chooses and buys that one.
func Renew(m *api.Machine, cause api.Cause, reason string, voluntary bool, now time.Time) {
	if m.Replacement == nil || m.Replacement.Done {
		m.Replacement = &api.Replacement{At: now, Renewal: true}
	} else if voluntary {
		return
	}
	// A new machine that is already on its way serves the new cause too.
	r := m.Replacement
	r.Cause, r.Reason, r.Voluntary, r.Renewal, m.CalledOff = cause, reason, voluntary, true, nil
}

// Succeed buys the machines that take the place of those with a Replacement.
func Succeed(tx *store.Tx, old []*api.Machine, orders []purchase.Order, now time.Time) ([]*api.Machine, error) {
	buyer := purchase.NewBuyer(tx, now)
	var bought []*api.Machine
	for _, order := range orders {
		m, err := buyer.Buy(order)
		if err != nil {
			return nil, err
		}
		records.EditMachine(tx, m, func(m *api.Machine) { m.Replaces = names(old) })
		bought = append(bought, m)
	}
	for _, m := range old {
		records.EditMachine(tx, m, func(m *api.Machine) { m.Replacement.By, m.Replacement.Waiting = names(bought), "" })
	}
	return bought, nil
}

func names(machines []*api.Machine) (names []api.MachineName) {
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return names
}

// CallOffReplacement keeps a machine that was to be replaced, unless it is past the point of no return.
func CallOffReplacement(m *api.Machine, reason string, now time.Time) {
	if m.Replacement != nil && (m.Phase == api.Ready || m.Phase == api.Draining && m.Removal.Voluntary) {
		callOffAll(m, reason, now)
	}
}

// WithoutSuccessor records why nothing could be bought for a renewal. full says that a limit is in the way, which the
// old machine's going would lift.
func WithoutSuccessor(m *api.Machine, reason string, full bool, now time.Time) {
	switch r := m.Replacement; {
	case m.Phase.Gone() && (r.Cause != api.ForRecreate || now.Sub(m.Since()) > lastChance && now.Sub(r.At) > lastChance):
		// Its pods are pending by now, and are bought for as any others are.
		giveUp(m, reason, now)
	case full && !r.Voluntary && m.Phase == api.Ready:
		// The limits hold even for a moment, so the order is turned round.
		r.Waiting = reason
		retire(m, now)
	default:
		r.Waiting = reason
	}
}

// giveUp ends a Replacement, and leaves the machine as it is.
func giveUp(m *api.Machine, reason string, now time.Time) {
	m.CalledOff, m.Replacement = &api.CalledOff{Reason: reason, At: now, Cause: m.Replacement.Cause}, nil
}

// retire starts the drain of a machine whose successors are in service.
func retire(m *api.Machine, now time.Time) {
	r := m.Replacement
	// An update waits for a budget as long as it takes, because calling it off would only buy another machine.
	Remove(m, api.Removal{Reason: r.Reason, Voluntary: r.Voluntary, Patient: r.Cause == api.ForUpdate}, now)
}

// nextInReplacement returns the change that a machine's part in a replacement calls for, or nil. open reports whether
// a machine takes pods.
func nextInReplacement(s *store.State, m *api.Machine, open func(*api.Machine) bool, now time.Time) func(*api.Machine) {
	if len(m.Replaces) > 0 {
		if change := nextAsSuccessor(s, m, now); change != nil {
			return change
		}
	}
	r := m.Replacement
	if r == nil || r.Done || len(r.By) == 0 {
		return nil
	}
	ready := true
	for _, name := range r.By {
		next := records.Machines.Get(s, name)
		if next == nil || next.Phase.Leaving() || !next.Phase.Running() {
			return func(m *api.Machine) { successorLost(m, name, next, now) }
		}
		ready = ready && open(next)
	}
	switch {
	case !ready:
		return nil
	case past(m):
		return func(m *api.Machine) { m.Replacement.Done = true }
	case m.Phase == api.Ready, m.Phase == api.Draining && !r.Voluntary && (m.Removal.Voluntary || m.Removal.Patient):
		return func(m *api.Machine) { retire(m, now) }
	}
	return nil
}

// past reports whether a machine's pods have moved, or never will.
func past(m *api.Machine) bool { return m.Phase == api.Deleting || m.Phase.Gone() }

func successorLost(m *api.Machine, name api.MachineName, next *api.Machine, now time.Time) {
	r, why := m.Replacement, fmt.Sprintf("new machine %s is gone", name)
	if next != nil && next.Removal != nil {
		why = fmt.Sprintf("new machine %s: %s", name, next.Removal.Reason)
	}
	// A stock-out is no failure: the offer rests, and the next is tried.
	if next == nil || next.Removal == nil || next.Removal.Failed || next.Server.ID != "" {
		r.Failures++
	}
	r.By, r.Waiting = nil, why
	switch {
	case r.Renewal && r.Failures < MostFailures && m.Phase == api.Draining && m.Removal.Voluntary:
		reopen(m, now)
	case r.Renewal && r.Failures < MostFailures:
	case m.Phase == api.Ready || m.Phase == api.Draining && m.Removal.Voluntary:
		callOffAll(m, why, now)
	default:
		giveUp(m, why, now)
	}
}

// nextAsSuccessor frees a new machine once no old one depends on it, and drops one that is no longer wanted.
func nextAsSuccessor(s *store.State, m *api.Machine, now time.Time) func(*api.Machine) {
	wanted, awaited := false, false
	for _, name := range m.Replaces {
		if old := records.Machines.Get(s, name); old != nil && old.Replacement != nil && slices.Contains(old.Replacement.By, m.Name) {
			wanted, awaited = true, awaited || !past(old)
		}
	}
	if awaited {
		return nil
	}
	return func(m *api.Machine) {
		if m.Replaces = nil; !wanted && m.Phase.Starting() {
			Remove(m, api.Removal{Reason: "the replacement was called off", Voluntary: true}, now)
		}
	}
}

// open reports whether a machine can take an old one's pods.
func (t *term) open(m *api.Machine) bool { return t.View.Trouble() == nil && t.Survey.Usable(m) }

func (t *term) advanceReplacements(ctx context.Context, now time.Time) {
	state := t.Store.State()
	due := slices.DeleteFunc(records.Machines.All(state), func(m *api.Machine) bool { return nextInReplacement(state, m, t.open, now) == nil })
	if len(due) == 0 {
		return
	}
	err := t.Store.Update(ctx, func(tx *store.Tx) error {
		for _, m := range due {
			record(tx, m, func(m *api.Machine) {
				if change := nextInReplacement(tx.State, m, t.open, now); change != nil {
					change(m)
				}
			})
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot record the progress of replacements", "error", err)
	}
}
