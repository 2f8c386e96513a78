package trickle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/pkg/planner"
)

// shortfall is how many pods like model an owner has yet to create.
type shortfall struct {
	model   *corev1.Pod
	missing int
}

func (c Cluster) shortfalls(broods map[types.UID]brood, now time.Time) (all []shortfall) {
	add := func(owner metav1.Object, kind string, template *corev1.PodTemplateSpec, wanted *int32, b brood) {
		missing := int(*cmp.Or(wanted, new(int32(1)))) - b.alive
		if missing > 0 && !b.preempting && owner.GetDeletionTimestamp() == nil {
			all = append(all, shortfall{model: model(owner, kind, template, b.newest), missing: missing})
		}
	}
	owned := map[types.UID][]*appsv1.ReplicaSet{}
	for _, set := range c.ReplicaSets {
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind == "Deployment" {
			owned[owner.UID] = append(owned[owner.UID], set)
		} else if !refused(set) {
			add(set, "ReplicaSet", &set.Spec.Template, set.Spec.Replicas, broods[set.UID])
		}
	}
	// A Deployment counts before it has a ReplicaSet: with many applied at once, those trickle in too.
	for _, d := range c.Deployments {
		sets := owned[d.UID]
		if slices.ContainsFunc(sets, refused) {
			continue
		}
		if b, short := broodOf(d, sets, broods); short {
			add(d, "ReplicaSet", &d.Spec.Template, d.Spec.Replicas, b)
			continue
		}
		// The surge of a rolling update shows in its ReplicaSet alone.
		for _, set := range sets {
			add(set, "ReplicaSet", &set.Spec.Template, set.Spec.Replicas, broods[set.UID])
		}
	}
	// These owners do not say when their pods are refused, so each must be seen to be creating them.
	for _, set := range c.StatefulSets {
		b := broods[set.UID]
		if set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement && len(set.Spec.VolumeClaimTemplates) == 0 && recent(b.newest, now) {
			add(set, "StatefulSet", &set.Spec.Template, set.Spec.Replicas, b)
		}
	}
	for _, job := range c.Jobs {
		if b := broods[job.UID]; b.finished == 0 && recent(b.newest, now) && startingUp(job) {
			wanted := *cmp.Or(job.Spec.Parallelism, new(int32(1)))
			add(job, "Job", &job.Spec.Template, new(min(wanted, *cmp.Or(job.Spec.Completions, &wanted))), b)
		}
	}
	slices.SortFunc(all, func(a, b shortfall) int {
		return cmp.Or(strings.Compare(a.model.Namespace, b.model.Namespace), strings.Compare(a.model.Name, b.model.Name))
	})
	return all
}

func refused(set *appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
		return c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue
	})
}

func startingUp(job *batchv1.Job) bool {
	stopped := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Status == corev1.ConditionTrue })
	return !stopped && job.Status.Succeeded+job.Status.Failed == 0 && (job.Spec.Suspend == nil || !*job.Spec.Suspend)
}

// broodOf sums a Deployment's pods, and reports whether it is going to make more.
func broodOf(d *appsv1.Deployment, sets []*appsv1.ReplicaSet, broods map[types.UID]brood) (sum brood, short bool) {
	for _, set := range sets {
		sum.alive += broods[set.UID].alive
		sum.preempting = sum.preempting || broods[set.UID].preempting
	}
	stalled := slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Reason == "ReplicaSetCreateError"
	})
	if d.Spec.Paused || stalled || d.Spec.Replicas != nil && sum.alive >= int(*d.Spec.Replicas) {
		return sum, false
	}
	for _, set := range sets {
		if newest := broods[set.UID].newest; newest != nil && equality.Semantic.DeepEqual(set.Spec.Template.Spec, d.Spec.Template.Spec) {
			sum.newest = newest
		}
	}
	return sum, true
}

// model returns the owner's next pod. A sibling is the better guide, as it shows what admission adds to the template.
func model(owner metav1.Object, kind string, template *corev1.PodTemplateSpec, sibling *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{Namespace: owner.GetNamespace(), Name: kind + "-" + owner.GetName()}
	if sibling != nil {
		pod.Labels, pod.OwnerReferences, pod.Spec = sibling.Labels, sibling.OwnerReferences, sibling.Spec
		pod.Spec.NodeName = template.Spec.NodeName
		pod.Spec.SchedulingGates = slices.Concat(sibling.Spec.SchedulingGates, template.Spec.SchedulingGates)
		return pod
	}
	pod.Labels, pod.Spec = template.Labels, *template.Spec.DeepCopy()
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
	planner.Default(&pod.Spec)
	return pod
}
