package plannertest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

// Exact makes a node's allocatable its offer's size, less 100m of CPU.
var Exact = api.Scheduling{Reserved: &api.Reserved{CPU: resource.MustParse("100m")}}

// Offer returns an amd64, on-demand offer on AWS.
func Offer(name api.InstanceType, zone api.Zone, cpu int, memory api.MiB, price float64) api.Offer {
	return api.Offer{
		Provider: api.AWS, Region: "region", Zone: zone, InstanceType: name, CapacityType: api.OnDemand,
		Arch: api.AMD64, CPU: cpu, Memory: memory, HourlyCost: api.MoneyFromFloat(price), Currency: api.USD,
	}
}

// Container returns a container that requests CPU and memory.
func Container(name, cpu, memory string) corev1.Container {
	return corev1.Container{Name: name, Image: "registry.test/app", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
	}}
}

// Pod returns a pod with the label app, of a workload that has the same name.
func Pod(app, cpu, memory string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		Namespace: "default", Name: app, Labels: map[string]string{"app": app},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
		Spec:            corev1.PodSpec{Containers: []corev1.Container{Container("app", cpu, memory)}, Affinity: &corev1.Affinity{}},
	}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

// Replicas returns copies of a pod, each with its own name.
func Replicas(n int, pod *corev1.Pod) []*corev1.Pod {
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pods[i] = pod.DeepCopy()
		pods[i].Name = fmt.Sprint(pod.Name, "-", i)
	}
	return pods
}

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Spread requires a pod's workload to be even over a topology key.
func Spread(key string, maxSkew int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: maxSkew, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofApp(pod.Labels["app"]),
		})
	}
}

// Near requires a pod to share a domain with an app.
func Near(app, key string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofApp(app)}},
		}
	}
}

// Apart forbids a pod to share a domain with an app.
func Apart(app, key string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: ofApp(app)}},
		}
	}
}

// Term returns a node selector term for one label.
func Term(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

// Require gives a pod a required node affinity.
func Require(term corev1.NodeSelectorTerm) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}
	}
}

// Prefer gives a pod a preferred node affinity.
func Prefer(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: Term(key, corev1.NodeSelectorOpIn, value)},
		}}
	}
}

// Select adds to a pod's node selector.
func Select(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[key] = value
	}
}

// Tolerate lets a pod onto nodes with a taint.
func Tolerate(key string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// HostPort gives a pod a TCP port on one of its node's addresses, or with "" on all.
func HostPort(address string, port int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port, HostIP: address, Protocol: corev1.ProtocolTCP}}
	}
}

// Ask makes a pod request, and be limited to, an amount of a resource.
func Ask(name corev1.ResourceName, amount string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests[name], resources.Limits = resource.MustParse(amount), corev1.ResourceList{name: resource.MustParse(amount)}
	}
}

// Daemon makes a pod a DaemonSet's.
func Daemon(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" }
