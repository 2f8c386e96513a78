package scaleup_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/pkg/api"
)

// withGPUs gives every offer a GPU, which Hetzner's API has no way to say.
type withGPUs struct{ cloud.Driver }

func (d withGPUs) Offers(ctx context.Context, region api.Region, needs cloud.Needs) ([]api.Offer, error) {
	offers, err := d.Driver.Offers(ctx, region, needs)
	for i := range offers {
		offers[i].GPUs, offers[i].GPUModel = 1, "t4"
	}
	return offers, err
}

func sellGPUs(r *rig.Rig) {
	r.EditEdges = func(e *app.Edges) {
		plain := e.NewDriver
		e.NewDriver = func(provider api.Provider, cfg cloud.Config) (cloud.Driver, error) {
			driver, err := plain(provider, cfg)
			return withGPUs{driver}, err
		}
	}
}

// P3.
func TestALateGPUBuysOneMachineThatIsNotRemovedMeanwhile(t *testing.T) {
	for name, pluginShutOut := range map[string]bool{"behind the startup taint": false, "after a daemon needed the taint gone": true} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				if pluginShutOut {
					r.Cluster.Put(&appsv1.DaemonSet{Namespace: metav1.NamespaceSystem, Name: "device-plugin"})
				}
				r.ApplyFleet(rig.QuickScaleDown)
				r.Deploy("train", 1, "1", asking(api.ResourceGPU, "1"))
				r.Pass(4 * time.Minute)
				wantWhy(r, pods(r)[0], api.PodPromised, "advertises no GPU")
				if open := len(nodes(r)[0].Spec.Taints) == 0; open != pluginShutOut {
					r.Errorf("the node's taints are %v", nodes(r)[0].Spec.Taints)
				}
				r.Cluster.Edit("", nodes(r)[0].Name, func(n *corev1.Node) { n.Status.Allocatable[api.ResourceGPU] = resource.MustParse("1") })
				r.AwaitRunning(1)
				wantBought(r, "cx23")
			}, sellGPUs)
		})
	}
}

func TestAMachineWhoseGPUNeverAppearsIsReplacedAtTheDeadline(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) { s.JoinTimeout = new(api.Duration(5 * time.Minute)) })
		r.Deploy("train", 1, "1", asking(api.ResourceGPU, "1"))
		r.Pass(4*time.Minute + 50*time.Second)
		wantBought(r, "cx23")
		r.Pass(time.Minute)
		wantBought(r, "cx23", "cx23")
		if failed := r.Machines(api.Failed); len(failed) != 1 || len(r.Machines()) != 1 {
			r.Errorf("want one machine failed and one in its place:\n%s", r.Summary())
		}
	}, sellGPUs)
}

func running(image string) func(*corev1.PodTemplateSpec) {
	return func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector, t.Spec.Containers[0].Image = nil, image }
}

func withRegistry(r *rig.Rig) {
	registry := imagestest.New()
	registry.Push(r, "registry.invalid/amd", "amd64")
	registry.Push(r, "registry.invalid/arm", "arm64")
	registry.Push(r, "registry.invalid/both", "amd64", "arm64")
	registry.Before = func(_ http.ResponseWriter, request *http.Request) bool {
		if request.URL.Host == "silent.invalid" {
			<-request.Context().Done()
		}
		time.Sleep(10 * time.Millisecond)
		return false
	}
	r.EditEdges = func(e *app.Edges) { e.Registries = registry }
}

// P4.
func TestImagesDecideTheArchitecture(t *testing.T) {
	for image, want := range map[string]api.InstanceType{"amd": "cx23", "arm": "cax11", "both": "cax11", "absent": "cx23"} {
		t.Run(image, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.ApplyFleet()
				r.Deploy("web", 1, "1", running("registry.invalid/"+image))
				r.Pass(time.Second)
				wantBought(r, want)
				if image == "absent" {
					wantWhy(r, pods(r)[0], api.PodPromised, "amd64", "cannot be inspected", "404")
				}
			}, withRegistry)
		})
	}
}

func TestARestartWhileAnArmMachineBootsBuysNoOther(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 1, "1", running("registry.invalid/both"))
		r.Pass(5 * time.Second)
		r.Crash()
		time.Sleep(5 * time.Second)
		r.Start()
		r.AwaitRunning(1)
		wantBought(r, "cax11")
	}, withRegistry)
}

func TestASilentRegistryDelaysOnlyItsOwnPod(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Pass(time.Second)
		r.Deploy("slow", 1, "1", running("silent.invalid/app"))
		r.Deploy("web", 1, "1", running("registry.invalid/both"))
		r.Pass(250 * time.Millisecond)
		wantBought(r, "cax11")
		r.Pass(7 * time.Second)
		wantBought(r, "cax11", "cx23")
	}, withRegistry)
}

// P5, with a driver that labels the node only some time after it is Ready.
func TestABoundVolumeDecidesTheZone(t *testing.T) {
	const key = "csi.hetzner.cloud/location"
	rig.Run(t, func(r *rig.Rig) {
		r.Cluster.Put(&storagev1.StorageClass{Name: "disk", Provisioner: "csi.hetzner.cloud"})
		volume := &corev1.PersistentVolume{Name: "disk"}
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi.hetzner.cloud", VolumeHandle: "1"}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{"fsn1"}}}},
		}}}
		claim := &corev1.PersistentVolumeClaim{Namespace: metav1.NamespaceDefault, Name: "data"}
		claim.Spec.VolumeName, claim.Spec.StorageClassName, claim.Status.Phase = "disk", new("disk"), corev1.ClaimBound
		r.Cluster.Put(volume)
		r.Cluster.Put(claim)
		r.ApplyFleet()
		r.Deploy("db", 1, "1", func(t *corev1.PodTemplateSpec) {
			t.Spec.Volumes = []corev1.Volume{{Name: "data", PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
		})
		r.Pass(time.Minute)
		wantBought(r)
		wantWhy(r, pods(r)[0], api.PodBlocked, "data")
		r.ApplyFleet(func(s *api.FleetSpec) { s.Regions = []api.Region{"hel1", "fsn1"} })
		r.AwaitRunning(1)
		if machines := r.Machines(); len(machines) != 1 || machines[0].Zone != "fsn1" {
			r.Errorf("want one machine, in fsn1:\n%s", r.Summary())
		}
		if slices.ContainsFunc(nodes(r), func(n *corev1.Node) bool { return n.Labels[key] != "" }) || len(events(r, "Scheduled")) > 0 {
			r.Error("the pod was bound to a node that its volume's driver had not labelled")
		}
	})
}

func TestADaemonCountsAsAdmissionHasMadeItsPods(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Cluster.Put(&appsv1.DaemonSet{Namespace: metav1.NamespaceSystem, Name: "logs"})
		r.Cluster.Put(&corev1.Node{Name: "control-plane"})
		owner := metav1.NewControllerRef(r.Cluster.All[appsv1.DaemonSet]()[0], appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
		r.Cluster.Put(&corev1.Pod{
			Namespace: metav1.NamespaceSystem, Name: "logs-1", OwnerReferences: []metav1.OwnerReference{*owner},
			Spec: corev1.PodSpec{NodeName: "control-plane", Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")},
			}}}},
		})
		r.ApplyFleet()
		r.Deploy("web", 1, "1500m")
		r.Pass(time.Second)
		wantBought(r, "cx33")
	})
}
