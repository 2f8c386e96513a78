package netpolicy

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
)

// events are the warnings of one pass.
type events struct {
	recorder    record.EventRecorder
	now         time.Time
	before, due map[corev1.ObjectReference]notice
}

// notice is when an object's next Event is due, and whether it has had one.
type notice struct {
	at   time.Time
	told bool
}

// warn records an Event if one is due, and reports whether the trouble has been told of. passing trouble gets its grace first.
func (e *events) warn(about corev1.ObjectReference, message string, passing bool) bool {
	next, known := e.before[about]
	if !known && passing {
		next.at = e.now.Add(grace)
	}
	if !e.now.Before(next.at) {
		e.recorder.Event(&about, corev1.EventTypeWarning, Reason, message)
		next = notice{at: e.now.Add(repeat), told: true}
	}
	e.due[about] = next
	return next.told
}
