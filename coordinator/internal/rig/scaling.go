package rig

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"drover.dev/drover/lab/fakekube"
	"drover.dev/drover/pkg/api"
)

// FixedCount turns autoscaling off.
func FixedCount(machines int) func(*api.FleetSpec) {
	return func(spec *api.FleetSpec) { spec.Size.Count = &machines }
}

// AwaitSize lets time go by until there are exactly so many machines, all Ready and open to pods.
func (r *Rig) AwaitSize(machines int) {
	r.Helper()
	r.Until(20*time.Minute, fmt.Sprintf("%d machines", machines), func() bool {
		nodes := fakekube.All[corev1.Node](r.Cluster)
		return len(r.Machines()) == machines && len(r.Machines(api.Ready)) == machines && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			return slices.Contains(node.Spec.Taints, api.StartupTaint)
		})
	})
}

// FleetStatus asks the API for the status of the Fleet of NewFleet.
func (r *Rig) FleetStatus() api.FleetStatus {
	r.Helper()
	return Must[api.Fleet](r, http.MethodGet, "/v1/fleets/"+string(FleetName), nil).Status
}

// RequireAvailable puts a PodDisruptionBudget of a given name on the pods of a Deploy.
func (r *Rig) RequireAvailable(name, app string, pods int32) {
	r.Cluster.Put(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(pods)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
	})
}

// ClaimDiskOf makes a claimed local PersistentVolume named "data" on a machine.
func (r *Rig) ClaimDiskOf(name api.MachineName) {
	r.Cluster.Put(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		ClaimRef:               &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: "db"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{string(name)}}},
		}}}},
	}})
}
