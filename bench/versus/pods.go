package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/bench/internal/inputs"
)

// life is when the watch saw each thing happen to a pod.
type life struct {
	name, app, node                 string
	made, unschedulable, bound, end time.Time
	running, evicted                bool
}

// waited returns how long the pod had no node.
func (l life) waited(now time.Time) time.Duration {
	for _, until := range []time.Time{l.bound, l.end} {
		if !until.IsZero() {
			return until.Sub(l.made)
		}
	}
	return now.Sub(l.made)
}

type podWatch struct {
	mu    sync.Mutex
	lives map[types.UID]life
}

func watchPods(ctx context.Context, kube kubernetes.Interface) (*podWatch, error) {
	w := &podWatch{lives: map[types.UID]life{}}
	informer := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithNamespace(metav1.NamespaceDefault)).Core().V1().Pods().Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { w.see(obj, false) }, UpdateFunc: func(_, obj any) { w.see(obj, false) }, DeleteFunc: func(obj any) { w.see(obj, true) },
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return w, err
}

func (w *podWatch) see(obj any, gone bool) {
	if last, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = last.Obj
	}
	pod, _ := obj.(*corev1.Pod)
	w.mu.Lock()
	defer w.mu.Unlock()
	l, now := w.lives[pod.UID], time.Now()
	first := func(at *time.Time, happened bool) {
		if happened && at.IsZero() {
			*at = now
		}
	}
	says := func(reason string) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == reason })
	}
	first(&l.made, true)
	first(&l.unschedulable, says(corev1.PodReasonUnschedulable))
	first(&l.bound, pod.Spec.NodeName != "")
	first(&l.end, gone || pod.DeletionTimestamp != nil)
	l.name, l.app, l.node, l.evicted = pod.Name, pod.Labels["app"], pod.Spec.NodeName, l.evicted || says("EvictionByEvictionAPI")
	l.running = pod.Status.Phase == corev1.PodRunning
	w.lives[pod.UID] = l
}

func (w *podWatch) where(match func(life) bool) (lives []life) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.lives {
		if match(l) {
			lives = append(lives, l)
		}
	}
	return lives
}

func placed(l life) bool  { return l.node != "" && l.end.IsZero() }
func evicted(l life) bool { return l.evicted }

// podOf returns one of a service's pods, which ends at once when it is told to.
func podOf(app string, s inputs.Service) *corev1.Pod {
	s.Replicas = 1
	pod := inputs.Workload{s}.Pods()[0]
	pod.Name, pod.GenerateName, pod.Labels, pod.Spec.TerminationGracePeriodSeconds = "", app+"-", map[string]string{"app": app}, new(int64)
	return pod
}

func appName(i int) string { return fmt.Sprint("svc-", i) }

func (h *heat) deploy(ctx context.Context, app string, s inputs.Service) error {
	pod := podOf(app, s)
	_, err := h.lab.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
		Name: app,
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(s.Replicas)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, //nolint:gosec // a few
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	return err
}

// awaitPlaced waits until exactly so many pods have a node.
func (h *heat) awaitPlaced(ctx context.Context, count int) error {
	return until(ctx, 100*time.Millisecond+time.Duration(count)*50*time.Microsecond, func() (bool, error) { return len(h.pods.where(placed)) == count, nil })
}

func until(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, every, true, func(context.Context) (bool, error) { return done() })
}
