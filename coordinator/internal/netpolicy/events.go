package netpolicy

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record/util"

	"drover.dev/drover/coordinator/internal/kube"
)

// events are the warnings of one pass.
type events struct {
	view        *kube.View
	now         time.Time
	before, due map[corev1.ObjectReference]notice
	err         error
}

// notice is when an object's next Event is due, and whether it has had one.
type notice struct {
	at   time.Time
	told bool
}

// warn records an Event if one is due, and reports whether the trouble has been told of. passing trouble gets its grace first.
func (e *events) warn(ctx context.Context, about corev1.ObjectReference, message string, passing bool) bool {
	next, known := e.before[about]
	if !known && passing {
		next.at = e.now.Add(grace)
	}
	if !e.now.Before(next.at) {
		_, err := e.view.Client.CoreV1().Events(cmp.Or(about.Namespace, metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: util.GenerateEventName(about.Name, e.now.UnixNano())},
			InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: Reason, Message: message, Source: corev1.EventSource{Component: "drover"},
			FirstTimestamp: metav1.NewTime(e.now), LastTimestamp: metav1.NewTime(e.now), Count: 1,
		}, metav1.CreateOptions{})
		if e.err = errors.Join(e.err, err); err == nil {
			next = notice{at: e.now.Add(repeat), told: true}
		}
	}
	e.due[about] = next
	return next.told
}
