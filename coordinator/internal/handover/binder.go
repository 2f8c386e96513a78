package handover

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/api"
)

const (
	callTime      = 10 * time.Second
	parallelCalls = 16
	// showTime is how long the view gets to show a binding, and doubtTime one whose call failed but may have worked.
	showTime, doubtTime = 30 * time.Second, 2 * time.Second
)

type binding struct {
	pod  *corev1.Pod
	node api.MachineName
	err  error
	by   time.Time
}

// binder binds pods, and knows which of its bindings the view does not show yet.
type binder struct {
	view   *kube.View
	events record.EventRecorder
	made   []binding
	// declined pods are left to the scheduler after one failed try.
	declined map[types.UID]bool
}

func (b *binder) bind(ctx context.Context, bindings []binding) {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for i, todo := range bindings {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, callTime)
			defer cancel()
			bindings[i].err = b.view.Client.CoreV1().Pods(todo.pod.Namespace).Bind(ctx, &corev1.Binding{
				Namespace: todo.pod.Namespace, Name: todo.pod.Name, UID: todo.pod.UID,
				Target: corev1.ObjectReference{Kind: "Node", Name: string(todo.node)},
			}, metav1.CreateOptions{})
			return nil
		})
	}
	_ = calls.Wait() // each binding keeps its own error
	for _, done := range bindings {
		if done.err == nil {
			done.by = time.Now().Add(showTime)
			b.events.Eventf(done.pod, corev1.EventTypeNormal, "Scheduled", "bound to %s, the machine that kept room for it", done.node)
		} else {
			done.by, b.declined[done.pod.UID] = time.Now().Add(doubtTime), true
			slog.Info("a pod is left to the scheduler", "namespace", done.pod.Namespace, "pod", done.pod.Name, "error", done.err)
		}
		b.made = append(b.made, done)
	}
}

// unseen reports whether the view has yet to show a binding.
func (b *binder) unseen(now time.Time) bool {
	b.made = slices.DeleteFunc(b.made, func(made binding) bool {
		pod := b.view.Pod(made.pod.Namespace, made.pod.Name)
		return pod == nil || pod.UID != made.pod.UID || pod.Spec.NodeName != "" || now.After(made.by)
	})
	return len(b.made) > 0
}
