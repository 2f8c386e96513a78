// Command bill applies a workload as Deployments to a real control plane with simulated machines, and compares what the
// cloud then charges with the plan for all the pods at once.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/catalog"
	"drover.dev/drover/pkg/command"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/wake"
)

type bench struct {
	data, workload string
	bind           bool
	within         time.Duration
}

func main() {
	var b bench
	root := &cobra.Command{Use: "bill", RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) }}
	root.Flags().StringVar(&b.data, "data", "", "a folder with catalog/aws.csv and workloads/*.csv")
	root.Flags().StringVar(&b.workload, "workload", "mix-1000-s1", "the name of a file in workloads/")
	root.Flags().BoolVar(&b.bind, "bind", true, "false leaves every pod to the scheduler")
	root.Flags().DurationVar(&b.within, "within", 3*time.Minute, "how long the pods get to be placed")
	os.Exit(command.Run(root))
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.data == "" {
		return errors.New("--data is missing: name a folder with catalog/aws.csv and workloads/*.csv")
	}
	dir, err := os.MkdirTemp("", "bill")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	prices := filepath.Join(dir, "aws-modern.csv")
	deployments, workloadErr := readWorkload(filepath.Join(b.data, "workloads", b.workload+".csv"))
	if err := errors.Join(workloadErr, keepModern(filepath.Join(b.data, "catalog", "aws.csv"), prices)); err != nil {
		return err
	}
	lab, err := labtest.Start(ctx, remote.Options{Simulated: true, Clouds: []api.Provider{api.AWS}, Catalog: prices})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Down(context.WithoutCancel(ctx))) }()
	return b.measure(ctx, lab, deployments, prices)
}

// prepare leaves the bill to buying alone: nothing is removed or consolidated while it is measured.
func (b *bench) prepare(ctx context.Context, lab *labtest.Lab) error {
	settings, settingsErr := lab.Client.Settings(ctx)
	fleet, fleetErr := lab.Client.Fleet(ctx, api.FleetName(api.AWS))
	if err := errors.Join(settingsErr, fleetErr); err != nil {
		return err
	}
	settings.Spec.Scheduling.Bind, fleet.Spec.ScaleDown = &b.bind, api.ScaleDown{}
	_, settingsErr = lab.Client.ApplySettings(ctx, settings)
	_, fleetErr = lab.Client.ApplyFleet(ctx, fleet)
	return errors.Join(settingsErr, fleetErr)
}

func (b *bench) measure(ctx context.Context, lab *labtest.Lab, deployments []*appsv1.Deployment, prices string) error {
	manifests, wanted := "", 0
	for _, d := range deployments {
		data, err := json.Marshal(d)
		if err != nil {
			return err
		}
		manifests, wanted = manifests+string(data)+"\n", wanted+int(*d.Spec.Replicas)
	}
	plan, err := planAtOnce(deployments, prices)
	if err := errors.Join(err, b.prepare(ctx, lab)); err != nil {
		return err
	}
	start := time.Now()
	if _, err := lab.Try("kubectl apply -f -", manifests); err != nil {
		return err
	}
	pods, err := awaitPlaced(ctx, lab, wanted, start.Add(b.within))
	if err != nil {
		return err
	}
	took := time.Since(start)
	servers, err := remote.Servers.Call(ctx, lab.Lab, remote.None{})
	if err := errors.Join(err, checkRoom(ctx, lab, pods)); err != nil {
		return err
	}
	var bill api.Money
	for _, server := range servers {
		bill += server.HourlyCost
	}
	fmt.Printf("%s: %d pods placed in %s, binding %t\n", b.workload, wanted, took.Round(time.Second), b.bind)
	fmt.Printf("one-batch plan  %8.4f an hour on %d machines\n", plan.HourlyCost().Float(), len(plan.Machines))
	fmt.Printf("the cloud       %8.4f an hour on %d machines: %+.2f%%\n", bill.Float(), len(servers), 100*(bill.Float()/plan.HourlyCost().Float()-1))
	return nil
}

func planAtOnce(deployments []*appsv1.Deployment, prices string) (planner.Plan, error) {
	file, err := os.Open(prices)
	if err != nil {
		return planner.Plan{}, err
	}
	defer file.Close()
	offers, err := catalog.Read(prices, file)
	in := planner.Input{Pools: []planner.Pool{{Offers: offers}}, Scheduling: api.Scheduling{Reserved: &reserved}}
	for _, d := range deployments {
		in.Pods = append(in.Pods, slices.Repeat([]*corev1.Pod{{ObjectMeta: d.ObjectMeta, Spec: d.Spec.Template.Spec}}, int(*d.Spec.Replicas))...)
	}
	return planner.Solve(in), err
}

// awaitPlaced watches, as listing a thousand pods again and again would slow the control plane down.
func awaitPlaced(ctx context.Context, lab *labtest.Lab, wanted int, deadline time.Time) (map[string]*corev1.Pod, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	placed := map[string]*corev1.Pod{}
	for ; ctx.Err() == nil; wake.Sleep(ctx, time.Second) {
		watch, err := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		if err != nil {
			return nil, err
		}
		for event := range watch.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				break
			}
			if placed[pod.Name] = pod; pod.DeletionTimestamp != nil {
				return nil, fmt.Errorf("%s was evicted", pod.Name)
			}
			if len(placed) == wanted {
				return placed, nil
			}
		}
		watch.Stop()
	}
	return nil, fmt.Errorf("%d of %d pods were placed in time", len(placed), wanted)
}

// checkRoom does what a real kubelet would: a simulated one takes any pod that is bound to it.
func checkRoom(ctx context.Context, lab *labtest.Lab, pods map[string]*corev1.Pod) error {
	nodes, err := lab.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		i := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == pod.Spec.NodeName })
		if i < 0 {
			return fmt.Errorf("the node of %s is gone", pod.Name)
		}
		free, requests := nodes.Items[i].Status.Allocatable, resource.PodRequests(pod, resource.PodResourcesOptions{})
		requests[corev1.ResourcePods] = one
		for name, amount := range requests {
			left := free[name]
			if left.Sub(amount); left.Sign() < 0 {
				return fmt.Errorf("%s was given more %s than it has", pod.Spec.NodeName, name)
			}
			free[name] = left
		}
	}
	return nil
}
