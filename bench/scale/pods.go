package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// replicas is how many pods share an owner.
const replicas = 25

// running returns a pod as a Deployment, admission and a kubelet leave it.
func running(i int, node api.MachineName) *corev1.Pod {
	app, now := fmt.Sprint("service-", i/replicas), metav1.Now()
	pod := &corev1.Pod{
		GenerateName: app + "-6d4cf56db6-", Labels: map[string]string{"app": app, "pod-template-hash": "6d4cf56db6"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-6d4cf56db6", UID: types.UID(app), Controller: new(true)}},
		Spec: corev1.PodSpec{
			NodeName: string(node), ServiceAccountName: "default", SchedulerName: corev1.DefaultSchedulerName, RestartPolicy: corev1.RestartPolicyAlways,
			DNSPolicy: corev1.DNSClusterFirst, TerminationGracePeriodSeconds: new(int64(30)), Priority: new(int32), EnableServiceLinks: new(true),
			NodeSelector: map[string]string{corev1.LabelArchStable: "amd64"},
			Containers: []corev1.Container{{
				Name: "app", Image: "registry.lab.test/" + app + ":1", Env: []corev1.EnvVar{{Name: "MODE", Value: "production"}},
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("400Mi")}},
			}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now},
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return pod
}

func (b *bench) fill(ctx context.Context) error {
	machines, err := b.Bought(ctx)
	if err != nil {
		return err
	}
	machines = slices.DeleteFunc(machines, func(m api.Machine) bool { return b.filled[m.Name] })
	for _, m := range machines {
		b.filled[m.Name] = true
	}
	calls, calling := errgroup.WithContext(ctx)
	calls.SetLimit(8)
	for i := range len(machines) * b.podsEach {
		calls.Go(func() error {
			return b.Kube.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceDefault).Resource("pods").Body(running(i, machines[i%len(machines)].Name)).Do(calling).Error()
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	// Its pod comes last in the watch, so the coordinator has read all the others by then.
	_, err = b.scaleUp(ctx)
	return err
}

// scaleUp makes a pod that fits on no machine, and returns how long its create call took to come.
func (b *bench) scaleUp(ctx context.Context) (time.Duration, error) {
	pod := running(0, "")
	pod.OwnerReferences, pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = nil, resource.MustParse("6")
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}}
	pods, start := b.Kube.CoreV1().Pods(metav1.NamespaceDefault), time.Now()
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	for err == nil && pod.Spec.NodeName == "" && wake.Sleep(ctx, 250*time.Millisecond) {
		pod, err = pods.Get(ctx, pod.Name, metav1.GetOptions{})
	}
	servers, serversErr := remote.Servers.Call(ctx, b.Lab.Lab, remote.None{})
	if err := errors.Join(err, serversErr); err != nil {
		return 0, err
	}
	b.lastPod = pod.Name
	for _, server := range servers {
		if server.Name == pod.Spec.NodeName {
			return server.Created.Sub(start).Round(time.Millisecond), nil
		}
	}
	return 0, fmt.Errorf("the cloud has no server %s", pod.Spec.NodeName)
}

func (b *bench) failover(ctx context.Context) error {
	usual, usualErr := b.scaleUp(ctx)
	_, calmErr := b.calm(ctx)
	_, killErr := remote.Kill.Call(ctx, b.Lab.Lab, remote.Leader)
	killed := time.Now()
	if err := errors.Join(usualErr, calmErr, killErr); err != nil {
		return err
	}
	go b.profile(ctx, "failover.cpu", "profile?seconds=5")
	took, err := b.scaleUp(ctx)
	b.say("a pending pod has its create call after %s, and after %s when it comes as the leader is killed", usual, took)
	_, calmErr = b.calm(ctx)
	after, afterErr := b.leader(ctx)
	b.say("calm again %.0f s after the kill: the new leader has %.0f MiB, %.0f at the peak", time.Since(killed).Seconds(), after.Memory, after.MostEver)
	return errors.Join(err, calmErr, afterErr)
}
