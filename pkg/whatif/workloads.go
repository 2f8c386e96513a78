package whatif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// The most that one plan takes.
const (
	MaxPods = 500_000
	// MaxStatefulPods counts the pods that differ from their fellow replicas by their volumes.
	MaxStatefulPods = 50_000
)

// workload is a pod and how many of it are wanted.
type workload struct {
	object
	pod      *corev1.Pod
	replicas int
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

func jobPods(spec *batchv1.JobSpec) int32 {
	if valueOr(spec.Suspend, false) {
		return 0
	}
	parallelism := valueOr(spec.Parallelism, 1)
	return min(parallelism, valueOr(spec.Completions, parallelism))
}

// templateOf returns nil for an object that is not a controller of a number of pods.
func templateOf(o metav1.Object) (*corev1.PodTemplateSpec, int32) {
	switch o := o.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template, valueOr(o.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		return &o.Spec.Template, valueOr(o.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		return &o.Spec.Template, valueOr(o.Spec.Replicas, 1)
	case *corev1.ReplicationController:
		return cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{}), valueOr(o.Spec.Replicas, 1)
	case *batchv1.Job:
		if slices.ContainsFunc(o.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
		}) {
			return &o.Spec.Template, 0
		}
		return &o.Spec.Template, jobPods(&o.Spec)
	case *batchv1.CronJob:
		if valueOr(o.Spec.Suspend, false) {
			return &o.Spec.JobTemplate.Spec.Template, 0
		}
		return &o.Spec.JobTemplate.Spec.Template, jobPods(&o.Spec.JobTemplate.Spec)
	}
	return nil, 0
}

// ownerOf returns the object in the files that an object is a product of, or else the object's own identity.
func (f *Files) ownerOf(o metav1.Object, kind string) identity {
	self := identity{kind, o.GetNamespace(), o.GetName()}
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return self
	}
	id := identity{owner.Kind, self.namespace, owner.Name}
	if i, listed := f.byName[id]; listed {
		// Two steps are all that Kubernetes' controllers take, and stop a circle.
		if above := metav1.GetControllerOfNoCopy(f.objects[i]); above != nil && f.has(identity{above.Kind, self.namespace, above.Name}) {
			return identity{above.Kind, self.namespace, above.Name}
		}
		return id
	}
	if pod, ok := o.(*corev1.Pod); ok && owner.Kind == "ReplicaSet" {
		if id = (identity{"Deployment", self.namespace, planner.Workload(pod)[len(self.namespace)+1:]}); f.has(id) {
			return id
		}
	}
	return self
}

func (f *Files) has(id identity) bool {
	_, listed := f.byName[id]
	return listed
}

func (o object) identity() identity { return identity{o.kind, o.GetNamespace(), o.GetName()} }

// workloads returns the controllers that nothing else in the files stands for.
func (f *Files) workloads(admission admission) (list []workload, err error) {
	total := 0
	for _, o := range f.objects {
		template, replicas := templateOf(o.Object)
		if template == nil || f.ownerOf(o.Object, o.kind) != o.identity() {
			continue
		}
		switch total += int(replicas); {
		case replicas < 0:
			return nil, o.doc.Blame(api.Invalid("spec.replicas", "%d is negative: use 0 or more", replicas))
		case total > MaxPods:
			return nil, o.doc.Blame(api.Invalid("spec.replicas", "this brings the pods to %d: a plan takes at most %d", total, MaxPods))
		case len(template.Spec.Containers) == 0:
			return nil, o.doc.Blame(api.Invalid("spec.template.spec.containers", "missing: check the indentation, and render patches with kustomize first"))
		}
		pod := &corev1.Pod{Spec: *template.Spec.DeepCopy(),
			Namespace: o.GetNamespace(), Name: o.GetName(), Labels: map[string]string{}, Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{{Kind: o.kind, Name: o.GetName(), Controller: new(true)}}}
		if o.kind == "Deployment" {
			// Rules with matchLabelKeys tell Deployments apart by it. The real value is a hash.
			pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "plan" + strconv.Itoa(len(list))
		}
		maps.Copy(pod.Labels, template.Labels)
		admission.admit(pod)
		list = append(list, workload{o, pod, int(replicas)})
	}
	return list, nil
}

func (w workload) claimTemplates() []corev1.PersistentVolumeClaim {
	if set, ok := w.Object.(*appsv1.StatefulSet); ok {
		return set.Spec.VolumeClaimTemplates
	}
	return nil
}

// stateful reports whether each replica has volumes of its own.
func (w workload) stateful() bool {
	return len(w.claimTemplates()) > 0 || slices.ContainsFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
}

// replica returns a pod with the name and the claims that a StatefulSet would give it.
func (w workload) replica(n int) (*corev1.Pod, []*corev1.PersistentVolumeClaim) {
	if set, ok := w.Object.(*appsv1.StatefulSet); ok && set.Spec.Ordinals != nil {
		n += int(set.Spec.Ordinals.Start)
	}
	pod := *w.pod
	pod.Name, pod.Spec.Volumes = fmt.Sprint(pod.Name, "-", n), slices.Clip(pod.Spec.Volumes)
	var claims []*corev1.PersistentVolumeClaim
	for _, template := range w.claimTemplates() {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		claim.Namespace, claim.Name = pod.Namespace, template.Name+"-"+pod.Name
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		claims, pod.Spec.Volumes = append(claims, claim), append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
	}
	return &pod, claims
}
