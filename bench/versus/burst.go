package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/planner"
)

type burst struct {
	pool     inputs.Pool
	workload inputs.Workload
	seed     uint64
}

func (b *bench) burst() (scenario, error) {
	s := burst{seed: b.seed, workload: inputs.Mix(rand.New(rand.NewPCG(b.seed, 0)), 1000, 0)} //nolint:gosec // a seed must give the same workload again
	var poolErr, workloadErr error
	if s.pool, poolErr = inputs.ReadPool(b.data, "aws-modern"); b.workload != "" {
		s.workload, workloadErr = inputs.ReadWorkload(filepath.Join(b.data, "workloads", b.workload+".csv"))
	}
	return scenario{pool: s.pool, run: s.run}, errors.Join(poolErr, workloadErr)
}

func (s burst) run(ctx context.Context, h *heat) error {
	start := time.Now()
	for i, service := range s.workload {
		if err := h.deploy(ctx, appName(i), service); err != nil {
			return err
		}
	}
	if err := h.awaitPlaced(ctx, len(s.workload.Pods())); err != nil {
		return err
	}
	if err := errors.Join(s.report(ctx, h, "burst, all placed", s.workload, start, time.Now()), s.settle(ctx, h, "burst", s.workload, start, 3*time.Minute)); err != nil {
		return err
	}
	left, err := s.halve(ctx, h)
	if err != nil {
		return err
	}
	return s.settle(ctx, h, "halved", left, time.Now(), 8*time.Minute)
}

// halve removes a random half of the pods. The same seed takes as many from each service for every contender.
//
// It does the controllers' work for them, which at 20 pods a second would take longer than the scaled timers.
func (s burst) halve(ctx context.Context, h *heat) (inputs.Workload, error) {
	pods, left := h.pods.where(placed), slices.Clone(s.workload)
	slices.SortFunc(pods, func(a, b life) int { return cmp.Or(cmp.Compare(a.app, b.app), cmp.Compare(a.name, b.name)) })
	rand.New(rand.NewPCG(s.seed, 1)).Shuffle(len(pods), reflect.Swapper(pods)) //nolint:gosec // no secret
	pods = pods[:len(pods)/2]
	core, apps := h.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault), h.lab.Kube.AppsV1()
	err := inParallel(ctx, len(pods), func(ctx context.Context, i int) error {
		_, err := core.Patch(ctx, pods[i].name, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"-1"}}}`, corev1.PodDeletionCost), metav1.PatchOptions{})
		return err
	})
	sets, listErr := apps.ReplicaSets(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err := errors.Join(err, listErr); err != nil {
		return nil, err
	}
	for i := range left {
		left[i].Replicas -= len(slices.DeleteFunc(slices.Clone(pods), func(l life) bool { return l.app != appName(i) }))
		scale := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, left[i].Replicas)
		set := sets.Items[slices.IndexFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return set.Labels["app"] == appName(i) })]
		_, deploymentErr := apps.Deployments(set.Namespace).Patch(ctx, appName(i), types.MergePatchType, scale, metav1.PatchOptions{})
		_, setErr := apps.ReplicaSets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, scale, metav1.PatchOptions{})
		if err := errors.Join(deploymentErr, setErr); err != nil {
			return nil, err
		}
	}
	return left, inParallel(ctx, len(pods), func(ctx context.Context, i int) error {
		if err := core.Delete(ctx, pods[i].name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// settle waits until every pod has a node and the contender has made no move for longer than it ever pauses, or
// until its time is up.
func (s burst) settle(ctx context.Context, h *heat, title string, w inputs.Workload, start time.Time, within time.Duration) error {
	type outward struct{ machines, evictions, pods int }
	var last outward
	changed, wanted, end := time.Now(), len(w.Pods()), time.Now().Add(within)
	var settled bool
	err := until(ctx, 250*time.Millisecond, func() (bool, error) {
		machines, err := h.machines(ctx)
		if now := (outward{len(machines), len(h.pods.where(evicted)), len(h.pods.where(placed))}); now != last || now.pods != wanted {
			last, changed = now, time.Now()
		}
		// A reading in the middle of a swap would count the old machine and the new.
		settled = time.Since(changed) > h.patience()
		return settled || time.Now().After(end) && time.Since(changed) > 4*time.Second, err
	})
	if err != nil {
		return err
	}
	return s.report(ctx, h, title+map[bool]string{true: ", settled", false: ", not settled"}[settled], w, start, changed)
}

func (s burst) report(ctx context.Context, h *heat, title string, w inputs.Workload, start, end time.Time) error {
	machines, err := h.machines(ctx)
	var bill float64
	for _, m := range machines {
		bill += m.hourlyCost
	}
	evictions := h.pods.where(func(l life) bool { return l.evicted && l.end.After(start) })
	// A pod that was made after the first eviction took the place of one that had been evicted.
	again := slices.DeleteFunc(slices.Clone(evictions), func(l life) bool {
		return !slices.ContainsFunc(evictions, func(before life) bool { return before.end.Before(l.made) })
	})
	plan := planner.Solve(planner.Input{Pods: w.Pods(), Pools: []planner.Pool{{Offers: s.pool}}, Scheduling: inputs.Scheduling})
	h.report("%-19s after %3.0f s: %.3f an hour on %d machines, %+.2f%% over the bound, %+.2f%% over a fresh plan; %d evictions, %d of pods moved before",
		title, end.Sub(start).Seconds(), bill, len(machines), 100*(bill/inputs.LowerBound(w, s.pool)-1), 100*(bill/plan.HourlyCost().Float()-1), len(evictions), len(again))
	return errors.Join(err, h.checkRoom(ctx, w))
}

// checkRoom does what a real kubelet would: a simulated one takes any pod that is bound to it.
func (h *heat) checkRoom(ctx context.Context, w inputs.Workload) error {
	services, used := map[string]inputs.Service{}, map[string]inputs.Shape{}
	for i, s := range w {
		services[appName(i)] = s
	}
	for _, l := range h.pods.where(placed) {
		u, s := used[l.node], services[l.app]
		used[l.node] = inputs.Shape{u[0] + float64(s.MilliCPU), u[1] + float64(s.MemoryMiB), u[2] + 1}
	}
	nodes, err := h.lab.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if !used[node.Name].Within(inputs.ShapeOf(node.Status.Allocatable)) {
			return fmt.Errorf("%s was given %v, which is more than it has", node.Name, used[node.Name])
		}
	}
	return nil
}
