// Package kube watches the Kubernetes cluster and says whether what it knows is fresh.
package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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

	// PendingChanged is notified when a pod turns out to be unschedulable.
	PendingChanged wake.Signal
	PodsChanged    wake.Signal
	NodesChanged   wake.Signal

	pods, nodes, daemonSets cache.SharedIndexInformer
	trouble                 atomic.Pointer[error]
	watchFailed             atomic.Pointer[error]
	version                 atomic.Pointer[string]
}

// NewView returns a view that is empty until it is Run.
func NewView(client kubernetes.Interface) (*View, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trim))
	v := &View{
		Client: client, Informers: factory,
		pods: factory.Core().V1().Pods().Informer(), nodes: factory.Core().V1().Nodes().Informer(),
		daemonSets: factory.Apps().V1().DaemonSets().Informer(),
	}
	v.trouble.Store(new(errors.New("the cluster has not been read yet")))
	v.version.Store(new(""))
	_, podsErr := v.pods.AddEventHandler(OnChange(func(pod *corev1.Pod) {
		if Unschedulable(pod) {
			v.PendingChanged.Notify()
		}
		v.PodsChanged.Notify()
	}))
	_, nodesErr := v.nodes.AddEventHandler(OnChange(func(*corev1.Node) { v.NodesChanged.Notify() }))
	failed := func(_ context.Context, _ *cache.Reflector, err error) { v.watchFailed.Store(&err) }
	return v, errors.Join(podsErr, nodesErr,
		v.pods.SetWatchErrorHandlerWithContext(failed), v.nodes.SetWatchErrorHandlerWithContext(failed),
		v.pods.AddIndexers(cache.Indexers{byNode: func(obj any) ([]string, error) {
			if pod, ok := obj.(*corev1.Pod); ok && !drain.Finished(pod) {
				return []string{pod.Spec.NodeName}, nil
			}
			return nil, nil
		}}))
}

// OnChange calls changed with each object that is added, updated or deleted.
func OnChange[T any](changed func(*T)) cache.ResourceEventHandler {
	handle := func(obj any) {
		if last, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = last.Obj
		}
		if typed, ok := obj.(*T); ok {
			changed(typed)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle}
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
	nodes := typed[corev1.Node](v.nodes.GetStore().List())
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// PodsOn returns the unfinished pods of a node, in no order.
func (v *View) PodsOn(node api.MachineName) []*corev1.Pod {
	pods, _ := v.pods.GetIndexer().ByIndex(byNode, string(node)) // fails only for an unknown index
	return typed[corev1.Pod](pods)
}

// Pending returns the pods that the scheduler has found no node for, by namespace and name.
func (v *View) Pending() []*corev1.Pod {
	pods := slices.DeleteFunc(v.PodsOn(""), func(pod *corev1.Pod) bool { return !Unschedulable(pod) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name) })
	return pods
}

// DaemonSets returns all DaemonSets, in no order.
func (v *View) DaemonSets() []*appsv1.DaemonSet {
	return typed[appsv1.DaemonSet](v.daemonSets.GetStore().List())
}
