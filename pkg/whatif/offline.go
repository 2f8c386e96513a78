package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumes "k8s.io/component-helpers/storage/volume"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Offline makes a whole problem of the files and a price list, and says in which currency it is.
func (f *Files) Offline(offers []api.Offer) (planner.Input, api.Currency, error) {
	var settings api.SettingsSpec
	if f.Settings != nil {
		settings = f.Settings.Spec
	}
	in := planner.Input{Limits: settings.Limits, Scheduling: settings.Scheduling}
	if len(f.Fleets) == 0 {
		onDemand := slices.DeleteFunc(slices.Clone(offers), func(o api.Offer) bool { return o.CapacityType != api.OnDemand })
		if in.Pools = []planner.Pool{{Offers: onDemand}}; len(onDemand) == 0 {
			return in, "", errors.New("the price list has only spot prices: add a Fleet that allows spot")
		}
	}
	for _, fleet := range f.Fleets {
		pool := planner.Pool{Fleet: fleet.Metadata.Name, Offers: fleet.Spec.Select(offers), Marks: fleet.Spec.Template.Marks, Limits: fleet.Spec.Limits}
		if in.Pools = append(in.Pools, pool); len(pool.Offers) == 0 {
			f.Warnings = append(f.Warnings, fmt.Sprintf("Fleet %s allows nothing in the price list: check its regions and requirements", pool.Fleet))
		}
	}
	for _, pool := range in.Pools {
		for i := range pool.Offers {
			o := &pool.Offers[i]
			settings.Currency = cmp.Or(settings.Currency, o.Currency)
			rate, known := settings.Rate(o.Currency)
			if !known {
				return in, "", fmt.Errorf("prices are in %s and in %s: add a Settings object with spec.currency and spec.exchangeRates, or keep to one currency",
					settings.Currency, o.Currency)
			}
			o.HourlyCost, o.Currency = o.HourlyCost.Times(rate), settings.Currency
		}
	}
	if err := f.Apply(&in); err != nil {
		return in, "", err
	}
	countUsage(&in)
	assumeStorage(&in)
	return in, cmp.Or(settings.Currency, offers[0].Currency), nil
}

// countUsage counts the nodes that a Fleet of the files would own against its limits.
func countUsage(in *planner.Input) {
	for _, node := range in.Nodes {
		i := slices.IndexFunc(in.Pools, func(p planner.Pool) bool { return p.Fleet != "" && string(p.Fleet) == node.Labels[api.LabelFleet] })
		if i < 0 {
			continue
		}
		pool, offer := &in.Pools[i], &api.Offer{}
		if j := slices.IndexFunc(pool.Offers, func(o api.Offer) bool { return string(o.InstanceType) == node.Labels[corev1.LabelInstanceTypeStable] }); j >= 0 {
			offer = &pool.Offers[j]
		}
		pool.Used, in.Used = pool.Used.With(offer), in.Used.With(offer)
	}
}

// assumeStorage takes a claim, volume or class that the files only name to exist and to be in reach of every node.
func assumeStorage(in *planner.Input) {
	s := &in.Storage
	var named []*corev1.PersistentVolumeClaim
	var classes []*storagev1.StorageClass
	var bound []*corev1.PersistentVolume
	seen := map[string]bool{}
	assume := func(claim *corev1.PersistentVolumeClaim) {
		if name := volumes.GetPersistentVolumeClaimClass(claim); !seen[name] {
			seen[name], classes = true, append(classes, &storagev1.StorageClass{Name: name})
		}
		if claim.Spec.VolumeName != "" {
			bound = append(bound, &corev1.PersistentVolume{Name: claim.Spec.VolumeName})
		}
	}
	for _, pod := range Pods(*in) {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil {
				meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}
				named = append(named, &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("")}})
			} else if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
				assume(&corev1.PersistentVolumeClaim{Spec: v.Ephemeral.VolumeClaimTemplate.Spec})
			}
		}
	}
	s.Claims = merged(named, s.Claims)
	for _, claim := range s.Claims {
		assume(claim)
	}
	for _, class := range classes {
		if class.Name == "" && !slices.ContainsFunc(s.Classes, isDefault) {
			class.Annotations = map[string]string{planner.AnnotationDefaultClass: "true"}
		}
	}
	s.Volumes, s.Classes = merged(bound, s.Volumes), merged(classes, s.Classes)
	Provision(s)
}

func isDefault(class *storagev1.StorageClass) bool {
	return class.Annotations[planner.AnnotationDefaultClass] == "true"
}

// Provision lets the claims that are not bound be bound wherever their pods go. In a cluster, a class that does not
// wait for a node would choose the zone itself, before anything is bought.
func Provision(s *planner.Storage) {
	reserved := map[identity]string{}
	for _, pv := range s.Volumes {
		if ref := pv.Spec.ClaimRef; ref != nil {
			reserved[identity{namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), name: ref.Name}] = pv.Name
		}
	}
	for i, claim := range s.Claims {
		if name := reserved[identity{namespace: claim.Namespace, name: claim.Name}]; name != "" && claim.Spec.VolumeName == "" {
			s.Claims[i] = claim.DeepCopy()
			s.Claims[i].Spec.VolumeName = name
		}
	}
	for i, class := range s.Classes {
		s.Classes[i] = new(*class)
		s.Classes[i].VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	}
}
