package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumes "k8s.io/component-helpers/storage/volume"

	"drover.dev/drover/pkg/api"
)

const (
	driverEBS = "ebs.csi.aws.com"
	driverPD  = "pd.csi.storage.gke.io"
	// attachmentPrefix makes a resource's name of a driver's.
	attachmentPrefix = "volume attachments of "
)

var builtInDrivers = []Driver{
	{Name: driverEBS, Provider: api.AWS, Topology: map[string]string{"topology.ebs.csi.aws.com/zone": corev1.LabelTopologyZone}},
	{Name: driverPD, Provider: api.GCP, Topology: map[string]string{"topology.gke.io/zone": corev1.LabelTopologyZone}},
	{Name: "csi.hetzner.cloud", Provider: api.Hetzner, Topology: map[string]string{"csi.hetzner.cloud/location": corev1.LabelTopologyRegion}},
}

// migrated gives the driver that took over from one of Kubernetes' own provisioners.
var migrated = map[string]string{"kubernetes.io/aws-ebs": driverEBS, "kubernetes.io/gce-pd": driverPD}

func attachments(driver string) corev1.ResourceName {
	return corev1.ResourceName(attachmentPrefix + driver)
}

// volume is what one claim asks of a node.
type volume struct {
	// claim has the namespace and the name.
	claim, driver string
	// where must all match.
	where []*corev1.NodeSelector
}

// storage is Storage by name. It is indexed when the first pod with a claim comes by.
type storage struct {
	Storage
	drivers  map[string]Driver
	claims   map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes  map[string]*corev1.PersistentVolume
	classes  map[string]*storagev1.StorageClass
	csiNodes map[string]*storagev1.CSINode
}

func newStorage(from Storage) *storage {
	return &storage{Storage: from, drivers: indexed(slices.Concat(builtInDrivers, from.Drivers), func(d Driver) string { return d.Name })}
}

func indexed[K comparable, T any](list []T, name func(T) K) map[K]T {
	index := make(map[K]T, len(list))
	for _, item := range list {
		index[name(item)] = item
	}
	return index
}

func (s *storage) claim(namespace, name string) *corev1.PersistentVolumeClaim {
	if s.claims == nil {
		s.claims = indexed(s.Claims, func(c *corev1.PersistentVolumeClaim) types.NamespacedName {
			return types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
		})
		s.volumes = indexed(s.Volumes, (*corev1.PersistentVolume).GetName)
		s.classes = indexed(s.Classes, (*storagev1.StorageClass).GetName)
		s.csiNodes = indexed(s.CSINodes, (*storagev1.CSINode).GetName)
	}
	return s.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

// claimName returns the claim behind a volume, or "" when it has none.
func claimName(pod *corev1.Pod, volume *corev1.Volume) string {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		return pod.Name + "-" + volume.Name
	}
	return ""
}

// volumesOf follows a pod's claims. trouble says why no node would help the pod.
func (s *storage) volumesOf(pod *corev1.Pod) (found []volume, trouble string) {
	for i := range pod.Spec.Volumes {
		source := &pod.Spec.Volumes[i]
		name := claimName(pod, source)
		if name == "" {
			continue
		}
		v, claim := volume{claim: pod.Namespace + "/" + name}, s.claim(pod.Namespace, name)
		if slices.ContainsFunc(found, func(other volume) bool { return other.claim == v.claim }) {
			continue
		}
		if claim == nil && source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
			claim = &corev1.PersistentVolumeClaim{Spec: source.Ephemeral.VolumeClaimTemplate.Spec}
		}
		if cause := s.follow(claim, &v); cause != "" {
			trouble = cmp.Or(trouble, fmt.Sprintf("its volume claim %s %s", v.claim, cause))
		}
		found = append(found, v)
	}
	return found, trouble
}

func (s *storage) follow(claim *corev1.PersistentVolumeClaim, v *volume) (trouble string) {
	switch {
	case claim == nil:
		return "does not exist"
	case claim.DeletionTimestamp != nil:
		return "is being deleted"
	case claim.Spec.VolumeName != "":
		pv := s.volumes[claim.Spec.VolumeName]
		if pv == nil {
			return "is bound to the volume " + claim.Spec.VolumeName + ", which does not exist"
		}
		v.driver, v.where = driverOf(pv), reachOf(pv)
		return ""
	}
	class := s.classOf(claim)
	switch {
	case class == nil:
		return "is not bound, and its StorageClass does not exist"
	case class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer:
		return "is not bound yet, and StorageClass " + class.Name + " binds without waiting for a node"
	case class.Provisioner == volumes.NotSupportedProvisioner:
		return s.followStatic(claim, class, v)
	}
	v.driver = cmp.Or(migrated[class.Provisioner], class.Provisioner)
	if len(class.AllowedTopologies) > 0 {
		allowed := &corev1.NodeSelector{}
		for _, topology := range class.AllowedTopologies {
			var term corev1.NodeSelectorTerm
			for _, e := range topology.MatchLabelExpressions {
				term.MatchExpressions = append(term.MatchExpressions, oneOf(e.Key, e.Values...))
			}
			allowed.NodeSelectorTerms = append(allowed.NodeSelectorTerms, term)
		}
		v.where = append(v.where, allowed)
	}
	if node := claim.Annotations[volumes.AnnSelectedNode]; node != "" {
		v.where = append(v.where, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchFields: []corev1.NodeSelectorRequirement{oneOf("metadata.name", node)}},
		}})
	}
	return ""
}

func (s *storage) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if volumes.PersistentVolumeClaimHasClass(claim) {
		return s.classes[volumes.GetPersistentVolumeClaimClass(claim)]
	}
	i := slices.IndexFunc(s.Classes, func(c *storagev1.StorageClass) bool { return c.Annotations[AnnotationDefaultClass] == "true" })
	if i < 0 {
		return nil
	}
	return s.Classes[i]
}

// AnnotationDefaultClass marks the StorageClass of the claims that name none.
const AnnotationDefaultClass = "storageclass.kubernetes.io/is-default-class"

// followStatic allows the nodes that reach a free volume of the class.
func (s *storage) followStatic(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, v *volume) (trouble string) {
	anyFree := &corev1.NodeSelector{}
	for _, pv := range s.Volumes {
		if pv.Spec.ClaimRef != nil && !volumes.IsVolumeBoundToClaim(pv, claim) || volumes.GetPersistentVolumeClass(pv) != class.Name ||
			pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 || !volumes.CheckAccessModes(claim, pv) {
			continue
		}
		if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
			return ""
		}
		anyFree.NodeSelectorTerms = append(anyFree.NodeSelectorTerms, pv.Spec.NodeAffinity.Required.NodeSelectorTerms...)
	}
	if len(anyFree.NodeSelectorTerms) == 0 {
		return "has no free volume to bind to in StorageClass " + class.Name
	}
	v.where = append(v.where, anyFree)
	return ""
}

//nolint:staticcheck // clusters still hold volumes of the in-tree kinds
func driverOf(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.CSI != nil:
		return pv.Spec.CSI.Driver
	case pv.Spec.AWSElasticBlockStore != nil:
		return driverEBS
	case pv.Spec.GCEPersistentDisk != nil:
		return driverPD
	}
	return ""
}

func reachOf(pv *corev1.PersistentVolume) (where []*corev1.NodeSelector) {
	if pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil {
		where = append(where, pv.Spec.NodeAffinity.Required)
	}
	// Older volumes say where they are by a label, which binds only nodes that have it too.
	for _, names := range [][2]string{
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, {corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion},
	} {
		if value := cmp.Or(pv.Labels[names[0]], pv.Labels[names[1]]); value != "" {
			where = append(where, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
				{MatchExpressions: []corev1.NodeSelectorRequirement{oneOf(names[0], strings.Split(value, "__")...)}},
				{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: names[0], Operator: corev1.NodeSelectorOpDoesNotExist}}},
			}})
		}
	}
	return where
}

func oneOf(name string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: name, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func (s *solver) volumeChecks(v volume) (checks []check) {
	if driver, known := s.storage.drivers[v.driver]; known {
		checks = append(checks, check{s.scorer(key("cloud").text(string(driver.Provider)), func() func(*corev1.Node) int {
			return func(node *corev1.Node) int {
				provider, labelled := node.Labels[api.LabelProvider]
				return passIf(!labelled || api.Provider(provider) == driver.Provider || s.storage.reports(node.Name, v.driver) != nil)
			}
		}), fmt.Sprintf("not on %s, which its volume %s needs", driver.Provider, v.claim)})
	}
	for _, where := range v.where {
		checks = append(checks, check{s.scorer(object(key("volume"), where), func() func(*corev1.Node) int {
			s.lookAt(where.NodeSelectorTerms...)
			selector := nodeaffinity.NewLazyErrorNodeSelector(where)
			return func(node *corev1.Node) int {
				match, _ := selector.Match(node) // a term that does not parse matches nothing
				return passIf(match)
			}
		}), "out of reach of its volume " + v.claim})
	}
	return checks
}

// reports returns what a node's CSINode says of a driver, or nil.
func (s *storage) reports(node, driver string) *storagev1.CSINodeDriver {
	if csi := s.csiNodes[node]; csi != nil {
		for i := range csi.Spec.Drivers {
			if csi.Spec.Drivers[i].Name == driver {
				return &csi.Spec.Drivers[i]
			}
		}
	}
	return nil
}

// setSlots writes how many volumes of each driver attach to a node, which may be yet to come from an offer.
func (s *storage) setSlots(dims dimensions, v vector, node string, offer *api.Offer) {
	for i, name := range dims {
		driver, ok := strings.CutPrefix(string(name), attachmentPrefix)
		if !ok {
			continue
		}
		v[i] = plenty
		if reported := s.reports(node, driver); reported != nil && reported.Allocatable != nil && reported.Allocatable.Count != nil {
			v[i] = float64(*reported.Allocatable.Count)
		} else if offer != nil && offer.MaxVolumes > 0 && s.drivers[driver].Provider == offer.Provider {
			v[i] = float64(offer.MaxVolumes)
		}
	}
}

// labelTopology adds the labels that the drivers of a node's cloud will give it.
func (s *storage) labelTopology(labels map[string]string) {
	for _, driver := range s.drivers {
		for name, like := range driver.Topology {
			if _, set := labels[name]; !set && labels[api.LabelProvider] == string(driver.Provider) {
				labels[name] = labels[like]
			}
		}
	}
}
