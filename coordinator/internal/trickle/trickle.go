// Package trickle tells which pods are about to exist.
//
// A controller creates about 20 pods a second, so a large scale-up arrives over minutes, and machines bought for each
// few pods pack badly. The owners say how many they want. Nothing is expected of an owner that something holds back.
package trickle

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/drain"
)

const (
	// lull is how long after the last new pod a trickle counts as dried up.
	lull = 30 * time.Second
	// most bounds the work that a mistyped replica count causes.
	most = 10000
)

// Watch reads the owners of pods.
type Watch struct {
	deployments, replicaSets, statefulSets, jobs, quotas cache.SharedIndexInformer
}

// NewWatch adds the owners to a view that is not running yet.
func NewWatch(view *kube.View) *Watch {
	apps := view.Informers.Apps().V1()
	return &Watch{
		deployments: apps.Deployments().Informer(), replicaSets: apps.ReplicaSets().Informer(), statefulSets: apps.StatefulSets().Informer(),
		jobs: view.Informers.Batch().V1().Jobs().Informer(), quotas: view.Informers.Core().V1().ResourceQuotas().Informer(),
	}
}

// Coming is Cluster.Coming for the watched owners and these pods.
func (w *Watch) Coming(pods []*corev1.Pod, now time.Time) []*corev1.Pod {
	return Cluster{
		Pods: pods, Deployments: kube.All[appsv1.Deployment](w.deployments), ReplicaSets: kube.All[appsv1.ReplicaSet](w.replicaSets),
		StatefulSets: kube.All[appsv1.StatefulSet](w.statefulSets), Jobs: kube.All[batchv1.Job](w.jobs), Quotas: kube.All[corev1.ResourceQuota](w.quotas),
	}.Coming(now)
}

// Cluster is what a trickle is read from.
type Cluster struct {
	Pods         []*corev1.Pod
	Deployments  []*appsv1.Deployment
	ReplicaSets  []*appsv1.ReplicaSet
	StatefulSets []*appsv1.StatefulSet
	Jobs         []*batchv1.Job
	Quotas       []*corev1.ResourceQuota
}

// brood is the pods that one owner has.
type brood struct {
	// alive includes pods that are terminating: their successors get their room.
	alive, finished int
	newest          *corev1.Pod
	preempting      bool
}

func recent(pod *corev1.Pod, now time.Time) bool {
	return pod != nil && now.Sub(pod.CreationTimestamp.Time) < lull
}

// Coming returns the owned pods that the scheduler has yet to look at, and then a made-up pod for each that an owner
// has yet to create.
func (c Cluster) Coming(now time.Time) []*corev1.Pod {
	broods, flowing := map[types.UID]brood{}, false
	var coming []*corev1.Pod
	for _, pod := range c.Pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		b := broods[owner.UID]
		if drain.Finished(pod) {
			b.finished++
		} else {
			b.alive++
		}
		if kube.Newer(pod, b.newest) {
			b.newest = pod
		}
		b.preempting = b.preempting || pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != ""
		broods[owner.UID], flowing = b, flowing || recent(pod, now)
		if kube.Queued(pod) {
			coming = append(coming, pod)
		}
	}
	coming = kube.Sorted(slices.DeleteFunc(coming, func(pod *corev1.Pod) bool { return broods[metav1.GetControllerOfNoCopy(pod).UID].preempting }))
	if !flowing {
		return coming
	}
	allowance, left := allowanceOf(c.Quotas), most
	for _, s := range c.shortfalls(broods, now) {
		if s.model.Spec.NodeName != "" || len(s.model.Spec.SchedulingGates) > 0 {
			continue
		}
		for i := range allowance.take(s.model, min(s.missing, left)) {
			pod := *s.model
			// No real pod can have such a name.
			pod.Name = fmt.Sprintf("%s(%d)", s.model.Name, i)
			coming = append(coming, &pod)
			left--
		}
	}
	return coming
}
