// Command karpenter runs Karpenter's scheduler once, on a problem that it reads as JSON, for bench/planning.
//
// It is a module of its own because Karpenter brings 200 modules and another version of the Kubernetes libraries.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	fakeclient "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/fake"
	provisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/test"
)

type problem struct {
	Types []instanceType
	Pods  []*corev1.Pod
}

type instanceType struct {
	Name, Arch  string
	Zones       []string
	Allocatable corev1.ResourceList
	HourlyCost  float64
}

type outcome struct {
	Machines, Unplaced     int
	HourlyCost, CPUSeconds float64
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter:", err)
		os.Exit(1)
	}
}

func run() error {
	log.SetLogger(logging.NopLogger)
	var p problem
	if err := json.NewDecoder(os.Stdin).Decode(&p); err != nil {
		return err
	}
	for i, pod := range p.Pods {
		pod.UID = types.UID(strconv.Itoa(i))
	}
	ctx := options.ToContext(context.Background(), test.Options())
	scheduler, err := newScheduler(ctx, p)
	if err != nil {
		return err
	}
	// Only Solve is timed, which leaves Karpenter's set-up out of its time.
	runtime.GC()
	start := cpuTime()
	results, err := scheduler.Solve(ctx, p.Pods)
	if err != nil {
		return err
	}
	out := outcome{CPUSeconds: (cpuTime() - start).Seconds(), Machines: len(results.NewNodeClaims), Unplaced: len(results.PodErrors)}
	for _, claim := range results.NewNodeClaims {
		cheapest := claim.InstanceTypeOptions.OrderByPrice(claim.Requirements)[0]
		out.HourlyCost += cheapest.Offerings.Compatible(claim.Requirements).Cheapest().Price
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}

func newScheduler(ctx context.Context, p problem) (*provisioning.Scheduler, error) {
	pool := test.NodePool()
	pool.Spec.Limits = nil
	pools, byPool := []*v1.NodePool{pool}, map[string][]*cloudprovider.InstanceType{}
	for _, t := range p.Types {
		byPool[pool.Name] = append(byPool[pool.Name], t.convert())
	}
	client, wall := fakeclient.NewFakeClient(), &clock.RealClock{}
	cluster := state.NewCluster(wall, client, fake.NewCloudProvider())
	topology, err := provisioning.NewTopology(ctx, client, cluster, nil, pools, byPool, p.Pods)
	if err != nil {
		return nil, err
	}
	return provisioning.NewScheduler(ctx, client, pools, cluster, nil, topology, byPool, nil, events.NewRecorder(&record.FakeRecorder{}), wall, nil, nil), nil
}

func (t instanceType) convert() *cloudprovider.InstanceType {
	is := func(key string, values ...string) *scheduling.Requirement {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
	}
	converted := &cloudprovider.InstanceType{
		Name: t.Name, Capacity: t.Allocatable, Overhead: &cloudprovider.InstanceTypeOverhead{},
		Requirements: scheduling.NewRequirements(is(corev1.LabelInstanceTypeStable, t.Name), is(corev1.LabelArchStable, t.Arch),
			is(corev1.LabelOSStable, "linux"), is(corev1.LabelTopologyZone, t.Zones...), is(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand)),
	}
	for _, zone := range t.Zones {
		converted.Offerings = append(converted.Offerings, &cloudprovider.Offering{
			Price: t.HourlyCost, Available: true,
			Requirements: scheduling.NewRequirements(is(corev1.LabelTopologyZone, zone), is(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand)),
		})
	}
	return converted
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
