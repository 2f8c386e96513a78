package handover

import "time"

const (
	// daemonTime is how long the controllers get to put daemons on a node, and to take their own taints off it.
	daemonTime = 10 * time.Second
	// peerTime is how long a node waits for others that are to share a spread with it.
	peerTime = time.Minute
	// trickleTime is how long a node keeps room for pods that do not exist yet, and briefTrickleTime how long if that
	// keeps others waiting.
	trickleTime, briefTrickleTime = 10 * time.Minute, 30 * time.Second
)

// facts is what may keep the startup taint on a Ready node, once every pod that can be bound has been.
type facts struct {
	// age is the time since the machine turned Ready.
	age time.Duration
	// overdue is set after the machine's deadline to be usable.
	overdue bool
	// lacking is set while a GPU is missing or another component's startup taint is on, and tainted for the latter.
	lacking, tainted bool
	// daemonsComing and daemonsShutOut say that daemons are missing which do, and do not, tolerate the taint.
	daemonsComing, daemonsShutOut bool
	// podsLeft are promised pods that exist and were not bound. podsComing do not exist yet, or are yet to be evicted.
	podsLeft, podsComing bool
	// peersBooting says that pods left to the scheduler spread over machines that have no Node yet. The scheduler would
	// not count their zones.
	peersBooting bool
}

// hold returns what the taint still waits for, or "".
func (f facts) hold() string {
	switch {
	case f.age < daemonTime && (f.daemonsComing || f.tainted && f.podsLeft):
		return "daemons"
	// A daemon that is shut out may be the very one that brings the device or removes the taint.
	case f.lacking && f.podsLeft && !f.overdue && !f.daemonsShutOut:
		return "devices and other startup taints"
	case f.peersBooting && f.age < peerTime:
		return "the other machines of a spread"
	case f.podsComing && (f.age < briefTrickleTime || f.age < trickleTime && !f.podsLeft && !f.daemonsShutOut):
		return "pods that are still to come"
	}
	return ""
}
