package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// outcome is how one planner did.
type outcome struct {
	Machines, Unplaced     int
	HourlyCost, CPUSeconds float64
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timed returns the median CPU time of the whole process over some runs of Solve.
func timed(in planner.Input, runs int) (plan planner.Plan, seconds float64) {
	times := make([]time.Duration, runs)
	for i := range times {
		runtime.GC()
		start := cpuTime()
		plan = planner.Solve(in)
		times[i] = cpuTime() - start
	}
	slices.Sort(times)
	return plan, times[runs/2].Seconds()
}

// drover plans the pods, and checks that the plan has each pod once and overfills no machine.
func drover(pods []*corev1.Pod, p inputs.Pool, runs int) (outcome, error) {
	plan, seconds := timed(planner.Input{Pods: pods, Pools: []planner.Pool{{Offers: p.InEveryZone()}}, Scheduling: inputs.Scheduling}, runs)
	seen := map[*corev1.Pod]bool{}
	for _, m := range plan.Machines {
		var used inputs.Shape
		for _, pod := range m.Pods {
			asks := pod.Spec.Containers[0].Resources.Requests
			gpus := asks[api.ResourceGPU]
			used = inputs.Shape{used[0] + float64(asks.Cpu().MilliValue()), used[1] + float64(asks.Memory().Value()>>20), used[2] + 1, used[3] + float64(gpus.Value())}
			if seen[pod] {
				return outcome{}, fmt.Errorf("%s is planned twice", pod.Name)
			}
			seen[pod] = true
		}
		if !used.Within(inputs.RoomOf(m.Offer)) {
			return outcome{}, fmt.Errorf("a %s is given %v", m.Offer.InstanceType, used)
		}
	}
	return outcome{len(plan.Machines), len(pods) - len(seen), plan.HourlyCost().Float(), seconds}, nil
}

// karpenter runs the program built from bench/karpenter.
func karpenter(ctx context.Context, program string, pods []*corev1.Pod, p inputs.Pool) (out outcome, err error) {
	type instanceType struct {
		Name        api.InstanceType
		Arch        api.Arch
		Zones       []api.Zone
		Allocatable corev1.ResourceList
		HourlyCost  api.Money
	}
	problem := struct {
		Types []instanceType
		Pods  []*corev1.Pod
	}{Pods: pods}
	for _, o := range p {
		problem.Types = append(problem.Types, instanceType{o.InstanceType, o.Arch, inputs.Zones, inputs.Scheduling.Allocatable(&o), o.HourlyCost})
	}
	input, err := json.Marshal(problem)
	if err != nil {
		return out, err
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s: %w", program, err)
	}
	return out, json.Unmarshal(output, &out)
}
