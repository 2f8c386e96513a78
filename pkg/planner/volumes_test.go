package planner_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	. "drover.dev/drover/pkg/planner/plannertest" //nolint:revive,staticcheck // the cases read as prose
)

const (
	ebs     = "ebs.csi.aws.com"
	ebsZone = "topology.ebs.csi.aws.com/zone"
)

// claim gives a pod an unbound claim of its own name.
func claim(s *planner.Storage, pod *corev1.Pod) *corev1.PersistentVolumeClaim {
	pod.Spec.Volumes = []corev1.Volume{{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}
	c := &corev1.PersistentVolumeClaim{Namespace: pod.Namespace, Name: pod.Name}
	s.Claims = append(s.Claims, c)
	return c
}

// disk gives each pod an EBS volume that is bound where a label has a value.
func disk(s *planner.Storage, key, value string, pods ...*corev1.Pod) {
	for _, pod := range pods {
		c := claim(s, pod)
		c.Spec.VolumeName, c.Status.Phase = "pv-"+pod.Name, corev1.ClaimBound
		s.Volumes = append(s.Volumes, &corev1.PersistentVolume{Name: c.Spec.VolumeName, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: ebs}},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{Term(key, corev1.NodeSelectorOpIn, value)}},
			},
		}})
	}
}

func threePlaces() []api.Offer {
	return []api.Offer{small, Offer("small", "b", 2, 4096, 2), changed(Offer("other-cloud", "b", 2, 4096, 0.5), func(o *api.Offer) { o.Provider = api.Hetzner })}
}

func TestANodeGoesWhereTheVolumeIs(t *testing.T) {
	for _, key := range []string{zone, ebsZone} {
		in := input(one(Pod("db", "1", "1Gi")), threePlaces()...)
		disk(&in.Storage, key, "b", in.Pods...)
		expect(t, in, "small@b:1")
		in.Pools[0].Offers[1].SoldOut = true
		mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "1 out of reach of its volume default/db", "1 out of stock", "1 not on aws")
	}
}

func TestABootingNodeIsExpectedToGetItsDriversLabel(t *testing.T) {
	in := input(one(Pod("db", "1", "1Gi")), small)
	disk(&in.Storage, ebsZone, "a", in.Pods...)
	in.Nodes = []planner.Node{node("booting", small)}
	in.Nodes[0].Offer = &small
	expect(t, in, "booting:1")
}

func TestAttachmentSlotsRunOut(t *testing.T) {
	in := input(Replicas(20, Pod("db", "10m", "1Mi")), changed(small, func(o *api.Offer) { o.MaxVolumes = 16 }))
	disk(&in.Storage, zone, "a", in.Pods...)
	expect(t, in, "small@a:16 small@a:4")

	in.Nodes, in.Pods = []planner.Node{node("old", small, in.Pods[:3]...)}, in.Pods[3:]
	in.Storage.CSINodes = []*storagev1.CSINode{{Name: "old", Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: ebs, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(5))}}},
	}}}
	expect(t, in, "old:2 small@a:15")
}

func TestAnUnboundClaimFollowsItsClass(t *testing.T) {
	in := input(one(Pod("db", "1", "1Gi")), threePlaces()...)
	claim(&in.Storage, in.Pods[0]).Spec.StorageClassName = new("fast")
	mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "default/db", "StorageClass does not exist")

	class := &storagev1.StorageClass{Name: "fast", Provisioner: ebs}
	in.Storage.Classes = []*storagev1.StorageClass{class}
	mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "not bound yet")

	class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	expect(t, in, "small@a:1")

	class.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: ebsZone, Values: []string{"b"}}}}}
	expect(t, in, "small@b:1")

	class.Provisioner = "kubernetes.io/no-provisioner"
	mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "no free volume")
}

func TestWhichPodsNeedTheScheduler(t *testing.T) {
	var storage planner.Storage
	bound, unbound := Pod("bound", "1", "1Gi"), Pod("unbound", "1", "1Gi")
	disk(&storage, zone, "a", bound)
	claim(&storage, unbound)
	for pod, want := range map[*corev1.Pod]bool{
		Pod("plain", "1", "1Gi", HostPort("", 80)): false, bound: false, unbound: true,
		Pod("spread", "1", "1Gi", Spread(zone, 1)):                                            true,
		Pod("apart", "1", "1Gi", Apart("db", hostname)):                                       true,
		Pod("gang", "1", "1Gi", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "volcano" }): true,
	} {
		if why := planner.NeedsScheduler(pod, storage); (why != "") != want {
			t.Errorf("%s: %q", pod.Name, why)
		}
	}
}
