package main

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/wake"
)

func (b *bench) lone() (scenario, error) {
	pool, err := inputs.ReadPool(b.data, "aws-modern")
	// With this Karpenter batches nothing, which is best for a lone pod and worst for a burst.
	return scenario{pool: pool, tuned: []string{"--batch-idle-duration=1ms"}, run: runLone}, err
}

func runLone(ctx context.Context, h *heat) error {
	const rounds = 9
	var took []time.Duration
	for i := 0; i < rounds && wake.Sleep(ctx, 2*time.Second); i++ {
		pod := podOf(appName(i), inputs.Service{MilliCPU: 500, MemoryMiB: 512})
		// The host port keeps it off the machines of earlier rounds.
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		if _, err := h.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
		placedErr := h.awaitPlaced(ctx, i+1)
		machines, err := h.machines(ctx)
		if err := errors.Join(placedErr, err); err != nil {
			return err
		}
		l := h.pods.where(func(l life) bool { return l.app == appName(i) })[0]
		took = append(took, machines[slices.IndexFunc(machines, func(m machine) bool { return m.name == l.node })].created.Sub(l.unschedulable).Round(time.Millisecond))
	}
	if slices.Sort(took); ctx.Err() == nil {
		h.report("unschedulable to create call: median %s, %s to %s, %d runs", took[rounds/2], took[0], took[rounds-1], rounds)
	}
	return ctx.Err()
}
