// Package kube watches the Kubernetes cluster and says whether what it knows is fresh.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

const (
	byNode    = "node"
	probeEach = 3 * time.Second
)

// View is a cache of the cluster. Objects that it returns are shared and must not be changed.
type View struct {
	Client kubernetes.Interface
	// Informers takes more informers until Run is called.
	Informers informers.SharedInformerFactory

	// PendingChanged is notified when a pod turns out to be unschedulable, and when it no longer is.
	PendingChanged wake.Signal
	PodsChanged    wake.Signal
	NodesChanged   wake.Signal

	pods, nodes, daemonSets cache.SharedIndexInformer
	arrivals                arrivals
	trouble                 atomic.Pointer[error]
	watchFailed             atomic.Pointer[error]
	version                 atomic.Pointer[string]
}

// NewView returns a view that is empty until it is Run.
func NewView(client kubernetes.Interface) (*View, error) {
	trimmer := newTrimmer()
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trimmer.trim))
	v := &View{
		Client: client, Informers: factory,
		pods: factory.Core().V1().Pods().Informer(), nodes: factory.Core().V1().Nodes().Informer(),
		daemonSets: factory.Apps().V1().DaemonSets().Informer(),
	}
	v.trouble.Store(new(errors.New("the cluster has not been read yet")))
	v.version.Store(new(""))
	_, podsErr := v.pods.AddEventHandler(onTransition(func(before, after *corev1.Pod) {
		if before != nil && after == nil {
			trimmer.forget(before)
		}
		v.podChanged(before, after)
	}))
	_, nodesErr := v.nodes.AddEventHandler(OnChange(func(*corev1.Node) { v.NodesChanged.Notify() }))
	failed := func(_ context.Context, _ *cache.Reflector, err error) { v.watchFailed.Store(&err) }
	return v, errors.Join(podsErr, nodesErr, v.watchWorkloads(),
		v.pods.SetWatchErrorHandlerWithContext(failed), v.nodes.SetWatchErrorHandlerWithContext(failed),
		v.pods.AddIndexers(cache.Indexers{byNode: func(obj any) ([]string, error) {
			if pod, ok := obj.(*corev1.Pod); ok && !drain.Finished(pod) {
				return []string{pod.Spec.NodeName}, nil
			}
			return nil, nil
		}}))
}

func (v *View) podChanged(before, after *corev1.Pod) {
	was, is := before != nil && Unschedulable(before), after != nil && Unschedulable(after)
	if is && !was && !announced(after) {
		v.arrivals.note(time.Now(), 1)
	}
	if is || was {
		v.PendingChanged.Notify()
	}
	v.PodsChanged.Notify()
}

// OnChange calls changed with each object that is added, updated or deleted.
func OnChange[T any](changed func(*T)) cache.ResourceEventHandler {
	return onTransition(func(before, after *T) {
		if last := cmp.Or(after, before); last != nil {
			changed(last)
		}
	})
}

// onTransition calls changed with nil before for an object that is added, and nil after for one that is deleted.
func onTransition[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	as := func(obj any) *T {
		if last, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = last.Obj
		}
		typed, _ := obj.(*T)
		return typed
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, as(obj)) },
		UpdateFunc: func(before, after any) { changed(as(before), as(after)) },
		DeleteFunc: func(obj any) { changed(as(obj), nil) },
	}
}

// Run fills the view and keeps it current.
func (v *View) Run(ctx context.Context) {
	v.Informers.Start(ctx.Done())
	defer v.Informers.Shutdown()
	for {
		err := v.probe(ctx)
		if was := v.trouble.Swap(&err); (*was == nil) != (err == nil) {
			v.NodesChanged.Notify()
		}
		if !wake.Sleep(ctx, probeEach) {
			return
		}
	}
}

func (v *View) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	info, err := serverVersion(ctx, v.Client)
	if err != nil {
		return fmt.Errorf("the Kubernetes API does not answer: %w", err)
	}
	v.version.Store(&info)
	synced := v.Informers.WaitForCacheSync(ctx.Done())
	if err := v.watchFailed.Swap(nil); err != nil {
		return fmt.Errorf("cannot watch the cluster: %w", *err)
	}
	for kind, done := range synced {
		if !done {
			return fmt.Errorf("the cluster's %s objects have not been read yet: check the permissions in deploy/rbac.yaml", kind.Elem().Name())
		}
	}
	return nil
}

// Trouble returns why the view may be stale, or nil. Nothing may be destroyed on the word of a stale view.
func (v *View) Trouble() error { return *v.trouble.Load() }

// Version returns the API server's version.
func (v *View) Version() string { return *v.version.Load() }

func typed[T any](objects []any) []*T {
	list := make([]*T, 0, len(objects))
	for _, obj := range objects {
		if t, ok := obj.(*T); ok {
			list = append(list, t)
		}
	}
	return list
}

// Node returns a node, or nil.
func (v *View) Node(name api.MachineName) *corev1.Node {
	obj, _, _ := v.nodes.GetStore().GetByKey(string(name))
	node, _ := obj.(*corev1.Node)
	return node
}

// NodeOf returns a machine's Node, or nil. A Node of the same name that is not the machine's does not count.
func (v *View) NodeOf(m *api.Machine) *corev1.Node {
	node := v.Node(m.Name)
	if node == nil || m.Role != api.Adopted && node.Spec.ProviderID != m.ID.ProviderID() {
		return nil
	}
	return node
}

// Nodes returns all nodes by name.
func (v *View) Nodes() []*corev1.Node {
	return Sorted(All[corev1.Node](v.nodes))
}

// PodsOn returns the unfinished pods of a node, in no order.
func (v *View) PodsOn(node api.MachineName) []*corev1.Pod {
	pods, _ := v.pods.GetIndexer().ByIndex(byNode, string(node)) // fails only for an unknown index
	return typed[corev1.Pod](pods)
}

// Pod returns a pod, or nil.
func (v *View) Pod(namespace, name string) *corev1.Pod {
	obj, _, _ := v.pods.GetStore().GetByKey(namespace + "/" + name)
	pod, _ := obj.(*corev1.Pod)
	return pod
}

// Pods returns all pods as they were at one moment, finished ones too, in no order.
func (v *View) Pods() []*corev1.Pod { return All[corev1.Pod](v.pods) }

// Pending returns the pods that the scheduler has found no node for, by namespace and name.
func (v *View) Pending() []*corev1.Pod {
	return Sorted(slices.DeleteFunc(v.PodsOn(""), func(pod *corev1.Pod) bool { return !Unschedulable(pod) }))
}

// DaemonSets returns all DaemonSets, by namespace and name.
func (v *View) DaemonSets() []*appsv1.DaemonSet { return Sorted(All[appsv1.DaemonSet](v.daemonSets)) }

// Sorted orders objects by namespace and name, in place.
func Sorted[T metav1.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

// All returns the objects of an informer that was made before Run, in no order.
func All[T any](informer cache.SharedIndexInformer) []*T { return typed[T](informer.GetStore().List()) }
