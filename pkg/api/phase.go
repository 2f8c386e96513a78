package api

import (
	"slices"
	"time"
)

// Phase is where a machine is in its life.
type Phase string

// The phases of a machine.
const (
	Pending      Phase = "Pending"
	Provisioning Phase = "Provisioning"
	Provisioned  Phase = "Provisioned"
	Bootstrapped Phase = "Bootstrapped"
	Joined       Phase = "Joined"
	Ready        Phase = "Ready"
	Draining     Phase = "Draining"
	Suspending   Phase = "Suspending"
	Suspended    Phase = "Suspended"
	Resuming     Phase = "Resuming"
	Deleting     Phase = "Deleting"
	Deleted      Phase = "Deleted"
	Failed       Phase = "Failed"
)

var startup = []Phase{Pending, Provisioning, Provisioned, Bootstrapped, Joined, Ready}

// Starting reports whether the machine is on its way to Ready.
func (p Phase) Starting() bool { return p == Resuming || p != Ready && slices.Contains(startup, p) }

// Leaving reports whether the machine is on its way out.
func (p Phase) Leaving() bool { return p == Draining || p == Suspending || p == Deleting }

// Running reports whether the machine has a server, or may have one, and so counts towards limits and the hourly cost.
func (p Phase) Running() bool { return p != Suspended && !p.Gone() }

// Gone reports whether only the machine's record is left.
func (p Phase) Gone() bool { return p == Deleted || p == Failed }

// Stage is a phase that a machine reached, and when.
type Stage struct {
	Phase Phase     `json:"phase"`
	At    time.Time `json:"at"`
}

// maxStages bounds the history of a machine whose drains are called off again and again.
const maxStages = 32

// Enter moves the machine to a phase.
func (m *Machine) Enter(phase Phase, now time.Time) {
	if m.Phase == phase {
		return
	}
	m.Phase = phase
	if len(m.Stages) >= maxStages {
		// The first start and the latest one stay.
		drop := len(startup)
		if start := len(m.Stages) - len(m.sinceStart()); start <= drop {
			drop += start
		}
		m.Stages = slices.Delete(m.Stages, drop, drop+1)
	}
	m.Stages = append(m.Stages, Stage{Phase: phase, At: now})
}

// Advance moves a starting machine forward to a phase, through those between. News that arrives late changes nothing.
func (m *Machine) Advance(phase Phase, now time.Time) {
	if !m.Phase.Starting() {
		return
	}
	from := m.Phase
	if from == Resuming {
		from = Provisioning
	}
	for i := slices.Index(startup, from) + 1; i <= slices.Index(startup, phase); i++ {
		m.Enter(startup[i], now)
	}
}

// sinceStart returns the stages on the machine's present server.
func (m *Machine) sinceStart() []Stage {
	for i, s := range slices.Backward(m.Stages) {
		if s.Phase == Resuming {
			return m.Stages[i:]
		}
	}
	return m.Stages
}

// Started returns when the machine was bought or last resumed.
func (m *Machine) Started() time.Time { return m.sinceStart()[0].At }

// Reached returns when the machine first entered a phase since it Started, or the zero time.
func (m *Machine) Reached(phase Phase) time.Time {
	for _, s := range m.sinceStart() {
		if s.Phase == phase {
			return s.At
		}
	}
	return time.Time{}
}

// Since returns when the machine entered its present phase.
func (m *Machine) Since() time.Time { return m.Stages[len(m.Stages)-1].At }
