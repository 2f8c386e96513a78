package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/bench/internal/usage"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	nodeCount, podsEach = 1000, 30
	// One pod is replaced in each churnEvery, for churnTime.
	churnEvery, churnTime = 500 * time.Millisecond, time.Minute
)

// footprint allows the types of 8 vCPUs, which 30 pods fill. Hetzner's emulator sells them, because AWS's rate limit
// would stretch 1,000 launches over eight minutes.
func (b *bench) footprint() (scenario, error) {
	pool, err := inputs.ReadPool(b.data, "aws-modern")
	pool = slices.DeleteFunc(pool, func(o api.Offer) bool { return o.CPU != 8 })
	for i := range pool {
		pool[i].Provider, pool[i].Region, pool[i].Zone, pool[i].Currency = api.Hetzner, "hel1", "hel1", api.EUR
	}
	return scenario{pool: pool, run: runFootprint}, err
}

// filler makes pods itself, because the controller manager and the scheduler would take half an hour over them.
type filler struct {
	*heat
	owners []metav1.OwnerReference
}

func (f *filler) makeOwners(ctx context.Context) error {
	for i := range podsEach * 10 {
		pod := podOf(appName(i), inputs.Service{})
		owner, err := f.lab.Kube.CoreV1().PodTemplates(metav1.NamespaceDefault).Create(ctx,
			&corev1.PodTemplate{Name: appName(i), Template: corev1.PodTemplateSpec{Spec: pod.Spec}}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		f.owners = append(f.owners, metav1.OwnerReference{APIVersion: "v1", Kind: "PodTemplate", Name: owner.Name, UID: owner.UID, Controller: new(true)})
	}
	return nil
}

// create makes a pod of an owner on a node. With no node, it makes one that needs a machine of its own.
func (f *filler) create(ctx context.Context, owner int, node string) error {
	pod := podOf(appName(owner), inputs.Service{MilliCPU: 260, MemoryMiB: 500})
	if pod.OwnerReferences, pod.Spec.NodeName = f.owners[owner:owner+1], node; node == "" {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	_, err := f.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func inParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(8)
	for i := range count {
		calls.Go(func() error { return do(ctx, i) })
	}
	return calls.Wait()
}

func (f *filler) fill(ctx context.Context) error {
	if err := f.makeOwners(ctx); err != nil {
		return err
	}
	// While the API server is swamped a node can seem lost, and its pod is then deleted.
	if err := until(ctx, 2*time.Second, func() (bool, error) {
		missing := nodeCount - len(f.pods.where(func(l life) bool { return l.end.IsZero() }))
		return len(f.pods.where(placed)) >= nodeCount, inParallel(ctx, max(missing, 0), func(ctx context.Context, _ int) error { return f.create(ctx, 0, "") })
	}); err != nil {
		return err
	}
	first := f.pods.where(placed)
	err := inParallel(ctx, nodeCount*(podsEach-1), func(ctx context.Context, i int) error {
		return f.create(ctx, 1+i%(len(f.owners)-1), first[i%nodeCount].node)
	})
	if err != nil {
		return err
	}
	return until(ctx, time.Second, func() (bool, error) {
		return len(f.pods.where(func(l life) bool { return l.running || !l.end.IsZero() })) >= nodeCount*podsEach, nil
	})
}

func (f *filler) churn(ctx context.Context) error {
	pods, start := f.pods.where(func(l life) bool { return placed(l) && l.app != appName(0) }), time.Now()
	for i, l := range pods[:churnTime/churnEvery] {
		wake.Sleep(ctx, time.Duration(i+1)*churnEvery-time.Since(start))
		if err := errors.Join(f.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, l.name, metav1.DeleteOptions{}), f.create(ctx, 1, l.node)); err != nil {
			return err
		}
	}
	return nil
}

func runFootprint(ctx context.Context, h *heat) error {
	f, start := &filler{heat: h}, time.Now()
	pid, err := h.pid(ctx)
	if err := errors.Join(err, f.fill(ctx)); err != nil {
		return err
	}
	took := time.Since(start)
	// Both are still working through what came last.
	wake.Sleep(ctx, 20*time.Second)
	before, beforeErr := usage.Of(pid)
	churnErr := f.churn(ctx)
	after, afterErr := usage.Of(pid)
	machines, err := h.machines(ctx)
	h.report("%d machines, %d pods: %.0f MiB, %.0f at the peak; %.3f cores while two pods a second are replaced; %.0f CPU seconds in the %.0f s of getting there",
		len(machines), len(h.pods.where(placed)), after.Memory, after.MostEver, after.CoresSince(before), before.CPUSeconds, took.Seconds())
	return errors.Join(beforeErr, churnErr, afterErr, err)
}
