package kube

import (
	"maps"
	"reflect"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/pkg/api"
)

// mostSiblings bounds the trimmer's memory in a cluster with very many owners.
const mostSiblings = 4096

// trimmer drops what no decision reads. That is most of an object's size, and includes secrets in environment
// variables. What is left of a pod is mostly the same as in its siblings, so they share it.
type trimmer struct {
	mu       sync.Mutex
	siblings map[types.UID]*corev1.Pod
}

func newTrimmer() *trimmer { return &trimmer{siblings: map[types.UID]*corev1.Pod{}} }

// trim may be given its own result again, so it writes to nothing that pods share.
func (t *trimmer) trim(obj any) (any, error) {
	if meta, ok := obj.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		if _, applied := meta.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; applied {
			own := maps.Clone(meta.GetAnnotations())
			delete(own, corev1.LastAppliedConfigAnnotation)
			meta.SetAnnotations(own)
		}
	}
	switch o := obj.(type) {
	case *corev1.Node:
		o.Status.Images = nil
	case *corev1.Pod:
		return t.trimPod(*o), nil
	case *certv1.CertificateSigningRequest:
		if len(o.Status.Conditions) > 0 {
			// It has been decided, and stays for an hour.
			o.Spec, o.Status = certv1.CertificateSigningRequestSpec{}, certv1.CertificateSigningRequestStatus{Conditions: o.Status.Conditions}
		}
	case *appsv1.DaemonSet:
		trimSpec(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		trimSpec(&o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		trimSpec(&o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		trimSpec(&o.Spec.Template.Spec)
	case *batchv1.Job:
		trimSpec(&o.Spec.Template.Spec)
	}
	return obj, nil
}

func (t *trimmer) trimPod(pod corev1.Pod) *corev1.Pod {
	trimSpec(&pod.Spec)
	pod.Status = trimStatus(&pod)
	owner := metav1.GetControllerOfNoCopy(&pod)
	if owner == nil {
		return &pod
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if sibling := t.siblings[owner.UID]; sibling != nil {
		share(&pod.Namespace, sibling.Namespace)
		share(&pod.GenerateName, sibling.GenerateName)
		share(&pod.Status.Phase, sibling.Status.Phase)
		share(&pod.Status.Conditions, sibling.Status.Conditions)
		share(&pod.Labels, sibling.Labels)
		share(&pod.Annotations, sibling.Annotations)
		share(&pod.OwnerReferences, sibling.OwnerReferences)
		// A DaemonSet's pods differ in their affinity, and a StatefulSet's in their names and volumes.
		alike := sibling.Spec
		alike.NodeName, alike.Hostname = pod.Spec.NodeName, pod.Spec.Hostname
		share(&pod.Spec.Affinity, alike.Affinity)
		share(&pod.Spec.Volumes, alike.Volumes)
		alike.Affinity, alike.Volumes = pod.Spec.Affinity, pod.Spec.Volumes
		share(&pod.Spec, alike)
	} else if len(t.siblings) == mostSiblings {
		clear(t.siblings)
	}
	if pod.DeletionTimestamp == nil {
		t.siblings[owner.UID] = &pod
	}
	return &pod
}

// forget lets go of a pod that has been deleted.
func (t *trimmer) forget(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && t.siblings[owner.UID] != nil && t.siblings[owner.UID].UID == pod.UID {
		delete(t.siblings, owner.UID)
	}
}

func trimStatus(pod *corev1.Pod) corev1.PodStatus {
	status := corev1.PodStatus{Phase: pod.Status.Phase, NominatedNodeName: pod.Status.NominatedNodeName}
	if _, protected := pod.Annotations[api.AnnotationDoNotDisrupt]; protected {
		status.StartTime = pod.Status.StartTime
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			status.Conditions = append(status.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status})
		case c.Type == corev1.PodScheduled && pod.Spec.NodeName == "":
			status.Conditions = append(status.Conditions, c)
		case c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress:
			// Until it is resized, the scheduler counts what a pod has as well as what it asks for.
			status.Conditions = append(status.Conditions, c)
			status.ContainerStatuses, status.InitContainerStatuses = sizes(pod.Status.ContainerStatuses), sizes(pod.Status.InitContainerStatuses)
		}
	}
	return status
}

func sizes(containers []corev1.ContainerStatus) (trimmed []corev1.ContainerStatus) {
	for _, c := range containers {
		trimmed = append(trimmed, corev1.ContainerStatus{Name: c.Name, Resources: c.Resources, AllocatedResources: c.AllocatedResources})
	}
	return trimmed
}

func share[T any](own *T, others T) {
	if reflect.DeepEqual(*own, others) {
		*own = others
	}
}

func trimSpec(spec *corev1.PodSpec) {
	spec.InitContainers, spec.Containers = trimContainers(spec.InitContainers), trimContainers(spec.Containers)
	spec.EphemeralContainers, spec.SecurityContext = nil, nil
	var volumes []corev1.Volume
	for _, v := range spec.Volumes {
		if v.Projected == nil && v.Secret == nil && v.ConfigMap == nil && v.DownwardAPI == nil {
			volumes = append(volumes, v)
		}
	}
	spec.Volumes = volumes
}

func trimContainers(containers []corev1.Container) (trimmed []corev1.Container) {
	for _, c := range containers {
		trimmed = append(trimmed, corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
	}
	return trimmed
}
