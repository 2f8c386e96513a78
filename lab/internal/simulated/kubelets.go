package simulated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

// leaseEvery is as slow as the controller manager's 50 s of patience allows, to spare the API server.
const leaseEvery = 25 * time.Second

// Kubelets stands in for every simulated machine's kubelet, with one watch for all of them.
type Kubelets struct {
	client  kubernetes.Interface
	pods    listers.PodLister
	indexer cache.Indexer
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
	alive   sync.Map
}

// StartKubelets works until ctx ends.
func StartKubelets(ctx context.Context, client kubernetes.Interface) (*Kubelets, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0,
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" }))
	k := &Kubelets{
		client: client, pods: factory.Core().V1().Pods().Lister(), indexer: factory.Core().V1().Pods().Informer().GetIndexer(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[cache.ObjectName]()),
	}
	enqueue := func(obj any) {
		if name, err := cache.ObjectToName(obj); err == nil {
			k.queue.Add(name)
		}
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) },
	})
	err = errors.Join(err, k.indexer.AddIndexers(cache.Indexers{byNode: nodeOfPod}))
	factory.Start(ctx.Done())
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range 4 {
		go k.work(ctx)
	}
	return k, err
}

func (k *Kubelets) work(ctx context.Context) {
	for {
		name, stopped := k.queue.Get()
		if stopped {
			return
		}
		if err := k.sync(ctx, name); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(name)
		} else {
			k.queue.Forget(name)
		}
		k.queue.Done(name)
	}
}

func (k *Kubelets) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	switch _, alive := k.alive.Load(pod.Spec.NodeName); {
	case !alive:
		return nil
	case pod.DeletionTimestamp != nil:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.Status.Phase == corev1.PodRunning || drain.Finished(pod):
		return nil
	}
	pod, now := pod.DeepCopy(), metav1.Now()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func nodeOf(offer api.Offer, d *agentapi.Desired) *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: string(d.Name)}
	maps.Copy(labels, d.Kubelet.Labels)
	now := metav1.Now()
	return &corev1.Node{
		Name: string(d.Name), Labels: labels,
		Spec: corev1.NodeSpec{ProviderID: d.Kubelet.ProviderID, Taints: d.Kubelet.Taints},
		Status: corev1.NodeStatus{
			Capacity:    api.Scheduling{Reserved: &api.Reserved{}}.Allocatable(&offer),
			Allocatable: api.Scheduling{Reserved: &d.Kubelet.Reserved}.Allocatable(&offer),
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: d.OverlayIP.String()}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: kubeletVersion(d), Architecture: string(offer.Arch), OperatingSystem: "linux", OSImage: "simulated",
			},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now}},
		},
	}
}

// kubelet is one machine's.
type kubelet struct {
	*Kubelets
	offer   api.Offer
	desired atomic.Pointer[agentapi.Desired]
	changed wake.Signal
}

func (k *kubelet) want(d *agentapi.Desired) {
	k.desired.Store(d)
	k.changed.Notify()
}

// run registers the Node, and keeps its lease and its version until ctx ends.
func (k *kubelet) run(ctx context.Context) {
	changed, stop := wake.Listen(&k.changed)
	defer stop()
	nodes, node := k.client.CoreV1().Nodes(), nodeOf(k.offer, k.desired.Load())
	k.alive.Store(node.Name, true)
	defer k.alive.Delete(node.Name)
	err := retry(ctx, func() error {
		if _, err := nodes.Create(ctx, node, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return
	}
	lease := time.NewTicker(wait.Jitter(leaseEvery, 0.2))
	defer lease.Stop()
	for running := node.Status.NodeInfo.KubeletVersion; ; {
		select {
		case <-ctx.Done():
			return
		case <-lease.C:
			err = k.renew(ctx, node.Name)
		case <-changed:
		}
		if wanted := kubeletVersion(k.desired.Load()); wanted != running {
			if _, err = nodes.PatchStatus(ctx, node.Name, fmt.Appendf(nil, `{"status":{"nodeInfo":{"kubeletVersion":%q}}}`, wanted)); err == nil {
				running = wanted
			}
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			slog.Warn("a simulated kubelet cannot report", "node", node.Name, "error", err)
		}
	}
}

func kubeletVersion(d *agentapi.Desired) string {
	return "v" + d.Kubelet.Software[agentapi.ComponentKubelet]
}

func (k *Kubelets) renew(ctx context.Context, name string) error {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	now := metav1.NowMicro()
	_, err := leases.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro)), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{
			Name: name, Spec: coordinationv1.LeaseSpec{HolderIdentity: &name, RenewTime: &now},
		}, metav1.CreateOptions{})
	}
	return err
}
