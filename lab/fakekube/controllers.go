package fakekube

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	requests "k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"drover.dev/drover/pkg/wake"
)

// reactionTime is how long the controllers take to notice a change.
const reactionTime = 20 * time.Millisecond

// Run plays the controllers until ctx ends. A bound pod is Running and Ready at once.
func (c *Cluster) Run(ctx context.Context) {
	wake.Loop(ctx, time.Hour, func(ctx context.Context) {
		wake.Sleep(ctx, reactionTime)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.collectPods()
		c.claimPods()
		c.scaleReplicaSets()
		c.schedule()
		c.countBudgets()
	}, &c.changed)
}

func (c *Cluster) collectPods() {
	for _, pod := range c.all[corev1.Pod]() {
		if pod.Spec.NodeName != "" && c.objects["nodes"][types.NamespacedName{Name: pod.Spec.NodeName}] == nil {
			c.record(watch.Deleted, pod)
		}
	}
}

// claimPods has each ReplicaSet let go of the pods that it no longer selects, and adopt those that it does.
func (c *Cluster) claimPods() {
	pods := c.all[corev1.Pod]()
	for _, set := range c.all[appsv1.ReplicaSet]() {
		selector, _ := metav1.LabelSelectorAsSelector(set.Spec.Selector)
		for _, pod := range pods {
			owned, orphan := metav1.IsControlledBy(pod, set), metav1.GetControllerOfNoCopy(pod) == nil
			if set.Spec.Selector == nil || pod.Namespace != set.Namespace || !owned && !orphan || owned == selector.Matches(labels.Set(pod.Labels)) {
				continue
			}
			if pod = clone(pod); owned {
				pod.OwnerReferences = nil
			} else {
				pod.OwnerReferences = ownedBy(set)
			}
			c.record(watch.Modified, pod)
		}
	}
}

func ownedBy(set *appsv1.ReplicaSet) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
}

func (c *Cluster) scaleReplicaSets() {
	byOwner := map[types.UID][]*corev1.Pod{}
	for _, pod := range c.all[corev1.Pod]() {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			byOwner[owner.UID] = append(byOwner[owner.UID], pod)
		}
	}
	for _, set := range c.all[appsv1.ReplicaSet]() {
		var waiting, running []*corev1.Pod
		for _, pod := range byOwner[set.UID] {
			if pod.Spec.NodeName == "" {
				waiting = append(waiting, pod)
			} else {
				running = append(running, pod)
			}
		}
		owned, wanted := slices.Concat(running, waiting), int(*set.Spec.Replicas)
		for _, pod := range owned[min(wanted, len(owned)):] {
			c.record(watch.Deleted, pod)
		}
		for range wanted - len(owned) {
			pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
			pod.Namespace, pod.GenerateName, pod.Status.Phase = set.Namespace, set.Name+"-", corev1.PodPending
			pod.Spec.SchedulerName = corev1.DefaultSchedulerName
			pod.OwnerReferences = ownedBy(set)
			c.record(watch.Added, pod)
		}
		if set.Status.Replicas != *set.Spec.Replicas {
			set = clone(set)
			set.Status.Replicas = *set.Spec.Replicas
			c.record(watch.Modified, set)
		}
	}
}

func fits(pod *corev1.Pod, node *corev1.Node, neighbours []*corev1.Pod) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	_, tainted := helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if !selected || tainted || !ready || node.Spec.Unschedulable || int64(len(neighbours)) >= node.Status.Allocatable.Pods().Value() {
		return false
	}
	for name, total := range requests.PodRequests(pod, requests.PodResourcesOptions{}) {
		for _, other := range neighbours {
			total.Add(requests.PodRequests(other, requests.PodResourcesOptions{})[name])
		}
		if total.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

// schedule gives each pod the emptiest node that it fits, as the real scheduler tends to.
func (c *Cluster) schedule() {
	nodes, on := c.all[corev1.Node](), map[string][]*corev1.Pod{}
	for _, pod := range c.all[corev1.Pod]() {
		on[pod.Spec.NodeName] = append(on[pod.Spec.NodeName], pod)
	}
	for _, pod := range on[""] {
		slices.SortStableFunc(nodes, func(a, b *corev1.Node) int { return len(on[a.Name]) - len(on[b.Name]) })
		if i := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return fits(pod, n, on[n.Name]) }); i >= 0 {
			on[nodes[i].Name] = append(on[nodes[i].Name], pod)
			c.start(pod, nodes[i].Name)
		} else if len(pod.Status.Conditions) == 0 {
			pod = clone(pod)
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now(),
			}}
			c.record(watch.Modified, pod)
		}
	}
}

func (c *Cluster) start(pod *corev1.Pod, node string) {
	pod = clone(pod)
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	c.record(watch.Modified, pod)
}

var success = metav1.Status{Kind: "Status", APIVersion: "v1", Status: metav1.StatusSuccess, Code: http.StatusCreated}

func (c *Cluster) bind(pod *corev1.Pod, body []byte) (metav1.Status, error) {
	var binding corev1.Binding
	if err := json.Unmarshal(body, &binding); err != nil {
		return success, err
	}
	if pod.Spec.NodeName != "" {
		return success, apierrors.NewConflict(schema.GroupResource{Resource: "pods/binding"}, pod.Name, errors.New("already assigned"))
	}
	c.start(pod, binding.Target.Name)
	return success, nil
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

func (c *Cluster) allowed(budget *policyv1.PodDisruptionBudget) int32 {
	var expected, healthy int
	for _, pod := range c.all[corev1.Pod]() {
		if covers(budget, pod) {
			if expected++; pod.Spec.NodeName != "" {
				healthy++
			}
		}
	}
	needed, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, expected, true)
	if budget.Spec.MaxUnavailable != nil {
		spare, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, expected, true)
		needed = expected - spare
	}
	return int32(max(healthy-needed, 0)) //nolint:gosec // a count of pods
}

func (c *Cluster) countBudgets() {
	for _, budget := range c.all[policyv1.PodDisruptionBudget]() {
		if allowed := c.allowed(budget); allowed != budget.Status.DisruptionsAllowed {
			budget = clone(budget)
			budget.Status.DisruptionsAllowed = allowed
			c.record(watch.Modified, budget)
		}
	}
}

func (c *Cluster) evict(pod *corev1.Pod, body []byte) (metav1.Status, error) {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(body, &eviction); err != nil {
		return success, err
	}
	budgets := slices.DeleteFunc(c.all[policyv1.PodDisruptionBudget](), func(b *policyv1.PodDisruptionBudget) bool { return !covers(b, pod) })
	if len(budgets) > 1 {
		return success, apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget"))
	}
	if len(budgets) == 1 && c.allowed(budgets[0]) == 0 {
		refusal := apierrors.NewTooManyRequests("the eviction would violate the pod's disruption budget", 0)
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "the disruption budget " + budgets[0].Name + " has none to spare"}}
		return success, refusal
	}
	if eviction.DeleteOptions == nil || len(eviction.DeleteOptions.DryRun) == 0 {
		c.evictions = append(c.evictions, keyOf(pod).String())
		c.record(watch.Deleted, pod)
		// At once, so that the next eviction finds the replacement counted.
		c.scaleReplicaSets()
	}
	return success, nil
}

// Shrink scales a pod's ReplicaSet down by that very pod.
func (c *Cluster) Shrink(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := clone(c.objects["replicasets"][types.NamespacedName{Namespace: pod.Namespace, Name: pod.OwnerReferences[0].Name}].(*appsv1.ReplicaSet))
	*set.Spec.Replicas--
	c.record(watch.Modified, set)
	c.record(watch.Deleted, pod)
}
