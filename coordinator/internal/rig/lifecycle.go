package rig

import (
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// Busy applies a Fleet of small machines with room to spare, and returns so many Ready ones, each full with one pod of
// the ReplicaSet web.
func (r *Rig) Busy(machines int, edits ...func(*api.FleetSpec)) []*api.Machine {
	r.Helper()
	roomy := func(spec *api.FleetSpec) { spec.Limits.Machines = new(30) }
	r.ApplyFleet(append([]func(*api.FleetSpec){OnlySmall, roomy}, edits...)...)
	r.Deploy("web", int32(machines), "1500m") //nolint:gosec // a handful
	r.AwaitRunning(machines)
	r.Pass(5 * time.Second)
	return r.Machines()
}

// WrapDriver puts something between the coordinator and its driver. Call it before the first Start.
func (r *Rig) WrapDriver(wrap func(cloud.Driver) cloud.Driver) {
	r.EditEdges = func(edges *app.Edges) {
		plain := edges.NewDriver
		edges.NewDriver = func(p api.Provider, cfg cloud.Config) (cloud.Driver, error) {
			driver, err := plain(p, cfg)
			return wrap(driver), err
		}
	}
}

// Describe asks the API for a machine.
func (r *Rig) Describe(name api.MachineName) api.Machine {
	r.Helper()
	return r.MustCall[api.Machine](http.MethodGet, "/v1/machines/"+string(name), nil)
}

// Order sends an operator's order for a machine, such as "drain".
func (r *Rig) Order(name api.MachineName, order string) error {
	_, err := r.Call[api.Machine](http.MethodPost, fmt.Sprintf("/v1/machines/%s/%s", name, order), nil)
	return err
}

// AwaitPhase lets time go by until a machine is in a phase, and returns it.
func (r *Rig) AwaitPhase(name api.MachineName, phase api.Phase) api.Machine {
	r.Helper()
	r.Until(20*time.Minute, fmt.Sprintf("machine %s to be %s", name, phase), func() bool { return r.Describe(name).Phase == phase })
	return r.Describe(name)
}

// Protect gives the pods of a Deploy a disruption budget, and returns it.
func (r *Rig) Protect(budget, app string, minAvailable int32) *policyv1.PodDisruptionBudget {
	b := &policyv1.PodDisruptionBudget{
		Namespace: metav1.NamespaceDefault, Name: budget,
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(minAvailable)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
	}
	r.Cluster.Put(b)
	r.Pass(time.Second)
	return b
}

// ClaimDisk puts a claimed local PersistentVolume, named data, on a machine.
func (r *Rig) ClaimDisk(name api.MachineName) {
	here := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{string(name)}}
	r.Cluster.Put(&corev1.PersistentVolume{Name: "data", Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		ClaimRef:               &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{here}}},
		}},
	}})
	r.Pass(time.Second)
}

// Told returns the subjects and messages of the notifications of one severity.
func (r *Rig) Told(severity api.Severity) (texts []string) {
	r.Helper()
	for _, n := range r.MustCall[[]api.Notification](http.MethodGet, "/v1/notifications", nil) {
		if n.Severity == severity {
			texts = append(texts, n.Subject+": "+n.Message)
		}
	}
	return texts
}
