package rig

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/api"
)

// FleetName names the Fleet of NewFleet.
const FleetName api.FleetName = "pool"

// NewFleet returns a Fleet in hel1 with every default, changed by edits.
func NewFleet(edits ...func(*api.FleetSpec)) api.Fleet {
	fleet := api.Fleet{APIVersion: api.Version, Kind: api.KindFleet, Metadata: api.FleetMeta{Name: FleetName}}
	fleet.Spec.Account, fleet.Spec.Regions = Account, []api.Region{"hel1"}
	for _, edit := range edits {
		edit(&fleet.Spec)
	}
	return fleet
}

// OnlySmall allows one type, which has 2 vCPUs: each pod of 1500m then needs a machine of its own.
func OnlySmall(spec *api.FleetSpec) { spec.InstanceTypes = []api.InstanceType{"cx23"} }

// QuickScaleDown removes a machine that has been idle for a minute.
func QuickScaleDown(spec *api.FleetSpec) {
	spec.ScaleDown.After, spec.ScaleDown.MinAge, spec.ScaleDown.UsePaidTime = new(api.Duration(time.Minute)), new(api.Duration(time.Minute)), new(false)
}

// ApplyFleet applies NewFleet.
func (r *Rig) ApplyFleet(edits ...func(*api.FleetSpec)) api.Fleet {
	r.Helper()
	return r.MustCall[api.Fleet](http.MethodPut, "/v1/fleets/"+string(FleetName), NewFleet(edits...))
}

// Deploy creates or replaces a ReplicaSet in the default namespace. Its pods have the label app=name, and name amd64
// so that no image registry is asked about them.
func (r *Rig) Deploy(name string, replicas int32, cpu string, edits ...func(*corev1.PodTemplateSpec)) {
	set := &appsv1.ReplicaSet{Namespace: metav1.NamespaceDefault, Name: name}
	set.Spec.Replicas, set.Spec.Template.Labels = &replicas, map[string]string{"app": name}
	set.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	set.Spec.Template.Spec = corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelArchStable: string(api.AMD64)},
		Containers: []corev1.Container{{Name: name, Image: "registry.invalid/" + name, Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("256Mi")},
		}}},
	}
	for _, edit := range edits {
		edit(&set.Spec.Template)
	}
	r.Cluster.Put(set)
}

// Scale changes how many pods a Deploy has.
func (r *Rig) Scale(name string, replicas int32) {
	r.Cluster.Edit(metav1.NamespaceDefault, name, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = &replicas })
}

// Running counts the pods that have a node.
func (r *Rig) Running() int {
	return len(slices.DeleteFunc(r.Cluster.All[corev1.Pod](), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }))
}

// AwaitRunning lets time go by until exactly so many pods have a node.
func (r *Rig) AwaitRunning(pods int) {
	r.Helper()
	r.Until(10*time.Minute, fmt.Sprintf("%d running pods", pods), func() bool { return r.Running() == pods })
}

// Machines returns the stored machines that are in one of the phases, or with none given, all that are not gone.
func (r *Rig) Machines(phases ...api.Phase) []*api.Machine {
	return slices.DeleteFunc(records.Machines.All(r.Store.State()), func(m *api.Machine) bool {
		return len(phases) == 0 && m.Phase.Gone() || len(phases) > 0 && !slices.Contains(phases, m.Phase)
	})
}

// Status asks the API for the status.
func (r *Rig) Status() api.Status {
	r.Helper()
	return r.MustCall[api.Status](http.MethodGet, "/v1/status", nil)
}

// Summary describes the machines, servers and pods, for a failed test.
func (r *Rig) Summary() string {
	var text strings.Builder
	for _, m := range records.Machines.All(r.Store.State()) {
		fmt.Fprintf(&text, "machine %s %s %s server=%q removal=%+v\n", m.Name, m.InstanceType, m.Phase, m.Server.ID, m.Removal)
	}
	for _, s := range r.Cloud.Servers() {
		fmt.Fprintf(&text, "server %d %s\n", s.ID, s.Name)
	}
	for _, pod := range r.Cluster.All[corev1.Pod]() {
		fmt.Fprintf(&text, "pod %s on %q\n", pod.Name, pod.Spec.NodeName)
	}
	return text.String()
}

// FixedCount turns autoscaling off.
func FixedCount(machines int) func(*api.FleetSpec) {
	return func(spec *api.FleetSpec) { spec.Size.Count = &machines }
}

// AwaitSize lets time go by until there are exactly so many machines, all Ready and open to pods.
func (r *Rig) AwaitSize(machines int) {
	r.Helper()
	r.Until(20*time.Minute, fmt.Sprintf("%d machines", machines), func() bool {
		nodes := r.Cluster.All[corev1.Node]()
		return len(r.Machines()) == machines && len(r.Machines(api.Ready)) == machines && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			return slices.Contains(node.Spec.Taints, api.StartupTaint)
		})
	})
}

// FleetStatus asks the API for the status of the Fleet of NewFleet.
func (r *Rig) FleetStatus() api.FleetStatus {
	r.Helper()
	return r.MustCall[api.Fleet](http.MethodGet, "/v1/fleets/"+string(FleetName), nil).Status
}
