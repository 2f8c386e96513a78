package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// settle runs mix-1000 on a real control plane with simulated machines, removes half its pods at random, and lets the
// coordinator consolidate under the default disruption budget.
func (b *bench) settle(ctx context.Context) error {
	p, err := readPool(b.data, "aws-modern")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "settle")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	rows := []string{"provider,region,instance_type,arch,vcpu,memory_mib,gpu_count,gpu_model,ondemand_hourly,spot_hourly,currency"}
	for _, o := range p {
		rows = append(rows, fmt.Sprintf("aws,us-east-1,%s,%s,%d,%d,0,,%s,,USD", o.InstanceType, o.Arch, o.CPU, o.Memory, o.HourlyCost))
	}
	prices := filepath.Join(dir, "prices.csv")
	if err := os.WriteFile(prices, []byte(strings.Join(rows, "\n")), 0o600); err != nil {
		return err
	}
	b.row("SEED\tBEFORE\tSETTLED\tFRESH PLAN\tOVER\tMACHINES\tPODS\tEVICTED\tTWICE\tSECONDS")
	for seed := b.seed; seed < b.seed+b.seeds; seed++ {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must give the same workload again
		w := mix(random, 1000, 0)
		if b.data != "" {
			if w, err = readWorkload(filepath.Join(b.data, "workloads", fmt.Sprintf("mix-1000-s%d.csv", seed))); err != nil {
				return err
			}
		}
		lab, err := labtest.Start(ctx, remote.Options{Simulated: true, Clouds: []api.Provider{api.AWS}, Catalog: prices})
		if err != nil {
			return err
		}
		run := &settling{bench: b, lab: lab, seed: seed, random: random}
		if err := errors.Join(run.measure(ctx, w, p), lab.Down(context.WithoutCancel(ctx))); err != nil {
			return err
		}
	}
	return nil
}

type settling struct {
	*bench
	lab    *labtest.Lab
	seed   uint64
	random *rand.Rand
	pods   cache.Store
	// removed holds the pods that have had a node and are gone.
	removed sync.Map
}

func (s *settling) measure(ctx context.Context, w workload, p pool) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	informer := informers.NewSharedInformerFactoryWithOptions(s.lab.Kube, 0, informers.WithNamespace(metav1.NamespaceDefault)).Core().V1().Pods().Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
			s.removed.Store(pod.UID, true)
		}
	}})
	s.pods = informer.GetStore()
	go informer.RunWithContext(ctx)
	if err := errors.Join(err, s.consolidate(ctx, false), s.deploy(ctx, w)); err != nil {
		return err
	}
	before, _, err := s.await(ctx, len(w.pods()), 0)
	if err != nil {
		return err
	}
	w, survivors, err := s.halve(ctx, w)
	if err != nil {
		return err
	}
	s.removed.Clear()
	start := time.Now()
	if err := s.consolidate(ctx, true); err != nil {
		return err
	}
	// Twice as long as the Fleet waits before it moves anything.
	const quiet = 10 * time.Second
	after, machines, err := s.await(ctx, len(survivors), quiet)
	if err != nil {
		return err
	}
	evicted, twice := 0, 0
	for uid := range s.removed.Range {
		if evicted++; !slices.Contains(survivors, uid.(types.UID)) { //nolint:forcetypeassert // nothing else is stored
			twice++
		}
	}
	plan := planner.Solve(planner.Input{Pods: w.pods(), Pools: []planner.Pool{{Offers: p.inEveryZone()}}, Scheduling: scheduling})
	fresh := plan.HourlyCost().Float()
	s.row("%d\t%.3f\t%.3f\t%.3f\t%s\t%d\t%d\t%d\t%d\t%.0f %s%s", s.seed, before, after, fresh, over(after, fresh), machines, len(survivors), evicted, twice,
		(time.Since(start) - quiet).Seconds(), s.target(after <= 1.04*fresh, "4% over a fresh plan"), s.target(twice == 0, "evicted twice"))
	return nil
}

// consolidate lets the Fleet scale down after 5 s, or keeps it from that while the benchmark sets itself up.
func (s *settling) consolidate(ctx context.Context, on bool) error {
	f, err := s.lab.Client.Fleet(ctx, api.FleetName(api.AWS))
	if err != nil {
		return err
	}
	f.Spec.ScaleDown.After, f.Spec.ScaleDown.MinAge = new(api.Duration(time.Hour)), new(api.Duration(5*time.Second))
	if on {
		f.Spec.ScaleDown.After = f.Spec.ScaleDown.MinAge
	}
	_, err = s.lab.Client.ApplyFleet(ctx, f)
	return err
}

// deploy makes the pods itself, as ReplicaSets would take a minute over it. They are planned together.
func (s *settling) deploy(ctx context.Context, w workload) error {
	_, err := s.lab.Client.SetAllPaused(ctx, true)
	for i, svc := range w {
		for _, pod := range (workload{svc}).pods() {
			pod.Name, pod.GenerateName, pod.Labels = "", fmt.Sprintf("svc-%d-", i), map[string]string{"app": fmt.Sprint("svc-", i)}
			pod.Spec.TerminationGracePeriodSeconds = new(int64)
			if err == nil {
				_, err = s.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{})
			}
		}
	}
	if err == nil {
		_, err = s.lab.Client.SetAllPaused(ctx, false)
	}
	return err
}

func (s *settling) listPods() (pods []*corev1.Pod) {
	for _, obj := range s.pods.List() {
		if pod, ok := obj.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// halve removes a random half of the pods, and gives the rest ReplicaSets that will recreate them.
func (s *settling) halve(ctx context.Context, w workload) (left workload, survivors []types.UID, err error) {
	pods, kept := s.listPods(), map[string]int{}
	for n, i := range s.random.Perm(len(pods)) {
		if n < len(pods)/2 {
			kept[pods[i].Labels["app"]]++
			survivors = append(survivors, pods[i].UID)
		} else if err := s.lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, pods[i].Name, metav1.DeleteOptions{}); err != nil {
			return nil, nil, err
		}
	}
	if _, _, err := s.await(ctx, len(survivors), 0); err != nil {
		return nil, nil, err
	}
	left = slices.Clone(w)
	for i := range left {
		name, spec := fmt.Sprint("svc-", i), workload{w[i]}.pods()[0].Spec
		labels := map[string]string{"app": name}
		left[i].replicas, spec.TerminationGracePeriodSeconds = kept[name], new(int64)
		if _, err := s.lab.Kube.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(ctx, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: appsv1.ReplicaSetSpec{
				Replicas: new(int32(kept[name])), Selector: &metav1.LabelSelector{MatchLabels: labels}, //nolint:gosec // at most 50
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
			},
		}, metav1.CreateOptions{}); err != nil {
			return nil, nil, err
		}
	}
	return left, survivors, wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(s.listPods(), func(pod *corev1.Pod) bool { return len(pod.OwnerReferences) == 0 }), nil
	})
}

// await returns the bill once so many pods have run, and the machines have not changed, for a while.
func (s *settling) await(ctx context.Context, running int, quiet time.Duration) (bill float64, machines int, err error) {
	var last string
	var since time.Time
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		bought, err := s.lab.Bought(ctx)
		pods := s.listPods()
		waiting := len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }))
		busy := 0
		bill, machines = 0, len(bought)
		for _, m := range bought {
			if bill += m.HourlyCost.Float(); !m.Settled() {
				busy++
			}
		}
		now := fmt.Sprintf("%d pods, %d of them waiting; %d machines, %d of them changing, at %.3f an hour", len(pods), waiting, machines, busy, bill)
		if now != last || waiting+busy > 0 || len(pods) != running {
			if since = time.Now(); now != last {
				fmt.Fprintln(os.Stderr, since.Format(time.TimeOnly), now)
			}
		}
		last = now
		return waiting+busy == 0 && len(pods) == running && time.Since(since) >= quiet, err
	})
	return bill, machines, err
}
