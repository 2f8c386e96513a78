package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/pkg/api"
)

// A wave has so many Deployments, whose pods fill 100 machines.
const waveApps, waveReplicas = 10, 30

// churn sends wave after wave of load, and reads the coordinator at the crest of ten of them.
func (b *bench) churn(ctx context.Context, period time.Duration) error {
	err := b.editFleet(ctx, func(spec *api.FleetSpec) {
		soon := new(api.Duration(5 * time.Second))
		spec.InstanceTypes, spec.Disruption.Budget = []api.InstanceType{"cx43"}, "30%"
		spec.ScaleDown = api.ScaleDown{After: soon, MinAge: soon, UsePaidTime: new(false)}
	})
	start, bought := time.Now(), map[api.MachineName]bool{}
	for wave, reading := 0, time.Duration(0); err == nil; wave++ {
		var machines []api.Machine
		if machines, err = b.rise(ctx, wave); err != nil {
			return err
		}
		for _, m := range machines {
			bought[m.Name] = true
		}
		if time.Since(start) >= reading*period/10 {
			if err := b.read(ctx, fmt.Sprintf("%d machines bought, %d now", len(bought), len(machines)), int(reading)); err != nil || reading == 10 {
				return err
			}
			reading++
		}
		err = b.ebb(ctx, wave, machines)
	}
	return err
}

func (b *bench) read(ctx context.Context, when string, number int) error {
	process, processErr := b.leader(ctx)
	// Taking the profile collects the garbage.
	_, profileErr := b.fetch(ctx, "/debug/pprof/heap?gc=1")
	heap, heapErr := b.metric(ctx, "go_memstats_heap_alloc_bytes")
	goroutines, goroutinesErr := b.metric(ctx, "go_goroutines")
	b.say("%s: %.0f MiB, a heap of %.1f MiB, %.0f goroutines", when, process.Memory, heap/(1<<20), goroutines)
	b.profile(ctx, fmt.Sprintf("churn-%d.heap", number), "heap")
	return errors.Join(processErr, profileErr, heapErr, goroutinesErr)
}

func waveApp(wave, i int) string { return fmt.Sprintf("wave-%d-%d", wave, i) }

// rise returns the machines once the pods of a new wave run.
func (b *bench) rise(ctx context.Context, wave int) ([]api.Machine, error) {
	for i := range waveApps {
		pod, labels := running(i*replicas, ""), map[string]string{"app": waveApp(wave, i)}
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2500m")
		if _, err := b.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
			Name: waveApp(wave, i),
			Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(waveReplicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{Labels: labels, Spec: pod.Spec},
			},
		}, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	return b.awaitMachines(ctx, "the rise", func(_, pods int) bool { return pods == waveApps*waveReplicas })
}

// ebb has an operator delete two machines. Then half of the pods go, so that the rest are consolidated, and then all.
func (b *bench) ebb(ctx context.Context, wave int, machines []api.Machine) error {
	for _, m := range machines[:2] {
		if _, err := b.Client.DeleteMachine(ctx, m.Name); err != nil {
			return err
		}
	}
	for half, most := range []int{len(machines) * 2 / 3, 0} {
		for i := half; i < waveApps; i += 2 {
			if err := b.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Delete(ctx, waveApp(wave, i), metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		if _, err := b.awaitMachines(ctx, "the ebb", func(machines, _ int) bool { return machines <= most }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) awaitMachines(ctx context.Context, what string, done func(machines, pods int) bool) (machines []api.Machine, _ error) {
	pods := 0
	if err := wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, false, func(ctx context.Context) (_ bool, err error) {
		machines, err = b.Bought(ctx)
		pods = 0
		for _, m := range machines {
			pods += m.Live.Pods
		}
		return err == nil && done(len(machines), pods), err
	}); err != nil {
		return nil, fmt.Errorf("%s stands at %d machines and %d pods: %w", what, len(machines), pods, err)
	}
	return machines, nil
}
