// Package stepdown starts a pod's successor before the pod is evicted, for the Deployments that ask for it.
//
// The pod steps down from its ReplicaSet by giving up the label pod-template-hash. It goes on serving, as Services do
// not select on that label, while the ReplicaSet makes another. Neither the Deployment nor its replica count is
// touched, so autoscalers and GitOps tools see no change. All state is on the pod, so any coordinator can carry on.
package stepdown

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	listers "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	optedIn   = "drover.dev/start-before-evict"
)

// Controller runs on the leader.
type Controller struct {
	store *store.Store
	view  *kube.View
	pods  cache.Indexer
	sets  listers.ReplicaSetLister
}

// New must be called before the view is Run.
func New(st *store.Store, view *kube.View) (*Controller, error) {
	pods := view.Informers.Core().V1().Pods().Informer()
	c := &Controller{store: st, view: view, pods: pods.GetIndexer(), sets: view.Informers.Apps().V1().ReplicaSets().Lister()}
	return c, pods.AddIndexers(cache.Indexers{optedIn: func(obj any) ([]string, error) {
		pod, ok := obj.(*corev1.Pod)
		if ok && (api.AwaitsSuccessor(pod) || steppedDown(pod)) {
			return []string{""}, nil
		}
		return nil, nil
	}})
}

func steppedDown(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationSteppedDown] != "" }

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	wake.Loop(ctx, 10*time.Second, func(ctx context.Context) {
		if c.view.Trouble() != nil {
			return
		}
		objects, _ := c.pods.ByIndex(optedIn, "") // fails only for an unknown index
		var pods []*corev1.Pod
		for _, obj := range objects {
			if pod, ok := obj.(*corev1.Pod); ok && pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
		for _, pod := range pods {
			if err := c.advance(ctx, pod, pods); err != nil && ctx.Err() == nil {
				slog.Warn("start-before-evict will try again", "pod", pod.Namespace+"/"+pod.Name, "error", err)
			}
		}
	}, &c.store.Changed, &c.view.PodsChanged)
}

func (c *Controller) advance(ctx context.Context, pod *corev1.Pod, all []*corev1.Pod) error {
	m := records.Machines.Get(c.store.State(), api.MachineName(pod.Spec.NodeName))
	leaving := m != nil && m.Phase.Leaving()
	if !steppedDown(pod) {
		// Once evictions have begun the node is cordoned, so the successor cannot land on it.
		if !leaving || m.Phase != api.Draining || !m.Removal.Evicting || drain.Finished(pod) {
			return nil
		}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
			return c.patch(ctx, pod, fields{hashLabel: nil}, fields{api.AnnotationSteppedDown: &owner.Name})
		}
		// Nothing would start a successor.
		return c.patch(ctx, pod, nil, fields{api.AnnotationSucceeded: new("true")})
	}
	set, err := c.sets.ReplicaSets(pod.Namespace).Get(pod.Annotations[api.AnnotationSteppedDown])
	switch {
	case err != nil || drain.Finished(pod):
		// Its Deployment has been deleted, and the garbage collector no longer knows that the pod was part of it.
		return c.view.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	case !leaving:
		// The ReplicaSet adopts the pod again, and drops one that it has too many.
		return c.patch(ctx, pod, fields{hashLabel: new(set.Spec.Template.Labels[hashLabel])}, fields{api.AnnotationSteppedDown: nil, api.AnnotationSucceeded: nil})
	case api.AwaitsSuccessor(pod) && whole(set, all):
		return c.patch(ctx, pod, nil, fields{api.AnnotationSucceeded: new("true")})
	}
	return nil
}

// whole reports whether a ReplicaSet has all its pods Ready. Its status would still count the one that has just left.
func whole(set *appsv1.ReplicaSet, pods []*corev1.Pod) bool {
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return !metav1.IsControlledBy(pod, set) || steppedDown(pod) || !disruption.PodReady(pod)
	})
	return len(ready) >= int(*set.Spec.Replicas)
}

// fields are labels or annotations to set. nil removes one.
type fields map[string]*string

func (c *Controller) patch(ctx context.Context, pod *corev1.Pod, labels, annotations fields) error {
	type metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		Labels          fields `json:"labels,omitempty"`
		Annotations     fields `json:"annotations,omitempty"`
	}
	data, err := json.Marshal(map[string]metadata{"metadata": {pod.ResourceVersion, labels, annotations}})
	if err == nil {
		_, err = c.view.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}
