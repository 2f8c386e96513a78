// Package capacity describes the live cluster to the planner: the room that exists or is coming, the pods that are
// promised it, and what may be bought.
package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/images"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/trickle"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Survey reads the cluster for the planner.
type Survey struct {
	View   *kube.View
	Market *market.Market
	Images *images.Inspector

	trickle                                        *trickle.Watch
	namespaces, claims, volumes, classes, csiNodes cache.SharedIndexInformer
}

// NewSurvey adds what it reads to a view that is not running yet.
func NewSurvey(view *kube.View, market *market.Market, inspector *images.Inspector) *Survey {
	core, storage := view.Informers.Core().V1(), view.Informers.Storage().V1()
	return &Survey{
		View: view, Market: market, Images: inspector, trickle: trickle.NewWatch(view),
		namespaces: core.Namespaces().Informer(), claims: core.PersistentVolumeClaims().Informer(), volumes: core.PersistentVolumes().Informer(),
		classes: storage.StorageClasses().Informer(), csiNodes: storage.CSINodes().Informer(),
	}
}

// Input returns the cluster as it is, with no pods to place yet. Promised room counts as taken.
func (s *Survey) Input(state *store.State, now time.Time) planner.Input {
	o := s.rooms(state, now, false)
	s.addPools(o, state, now)
	for i, node := range o.Nodes {
		o.Nodes[i].Pods, o.Nodes[i].Promised = slices.Concat(node.Pods, node.Promised), nil
	}
	o.Pods = nil
	return o.Input
}

// Bindable reports whether Drover would bind the successors of all the pods itself.
func (s *Survey) Bindable(state *store.State, pods []*corev1.Pod) bool {
	storage := s.storage()
	return records.SettingsOf(state).Scheduling.Binds() && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return planner.NeedsScheduler(pod, storage) != "" })
}

func (s *Survey) storage() planner.Storage {
	return planner.Storage{
		Claims: kube.All[corev1.PersistentVolumeClaim](s.claims), Volumes: kube.All[corev1.PersistentVolume](s.volumes),
		Classes: kube.Sorted(kube.All[storagev1.StorageClass](s.classes)), CSINodes: kube.All[storagev1.CSINode](s.csiNodes),
	}
}

// Outlook is the cluster with the pods that need room, whether they wait for it already or are about to.
type Outlook struct {
	// Input.Pods are the pods that have no promise.
	planner.Input
	// Shut says why the Fleets that have no pool buy nothing.
	Shut []string

	// fresh holds the machines that can be promised to pods.
	fresh map[api.MachineName]*api.Machine
	// moves are those that the outlook took into account.
	moves []*promise
}

// Outlook returns the cluster, the pods that need room, and what may be bought for them.
func (s *Survey) Outlook(state *store.State, now time.Time) *Outlook {
	o := s.rooms(state, now, true)
	s.addPools(o, state, now)
	return o
}

// Promised returns the cluster and the pods that each node is promised to, with nothing to buy.
func (s *Survey) Promised(state *store.State, now time.Time) planner.Input {
	return s.rooms(state, now, false).Input
}

func (s *Survey) rooms(state *store.State, now time.Time, buying bool) *Outlook {
	o := &Outlook{
		Scheduling: records.SettingsOf(state).Scheduling, Images: s.images, Namespaces: kube.All[corev1.Namespace](s.namespaces), Storage: s.storage()}
	// One reading, so that a pod that is being bound is counted once.
	pods := s.View.Pods()
	o.Daemons = daemons(s.View.DaemonSets(), pods)
	s.addNodes(o, state, pods, now, buying)
	for _, pod := range pods {
		if kube.Unschedulable(pod) {
			o.Pods = append(o.Pods, pod)
		}
	}
	if len(o.Pods) > 0 || Outstanding(state) {
		o.Pods = append(kube.Sorted(o.Pods), s.trickle.Coming(pods, now)...)
		o.deal(state, now)
	}
	return o
}

// images takes a running pod's own node as proof of where it runs, when the registry does not say.
func (s *Survey) images(pod *corev1.Pod) planner.Images {
	found := s.Images.Of(pod)
	if found.Unknown == "" {
		return found
	}
	if live := s.View.Pod(pod.Namespace, pod.Name); live != nil {
		if node := s.View.Node(api.MachineName(live.Spec.NodeName)); node != nil && node.Labels[corev1.LabelArchStable] != "" {
			return planner.Images{Archs: []api.Arch{api.Arch(node.Labels[corev1.LabelArchStable])}}
		}
	}
	return found
}

func (s *Survey) addPools(o *Outlook, state *store.State, now time.Time) {
	shop := s.shop(state, now)
	o.Limits, o.Used = records.SettingsOf(state).Limits, shop.usage.Total
	// A node without a pod CIDR never turns Ready.
	most := max(o.Used.Machines+records.ClusterOf(state).Network.MaxNodes()-len(o.Nodes), 0)
	if limit := o.Limits.Machines; limit == nil || *limit == api.Unlimited || *limit > most {
		o.Limits.Machines = &most
	}
	for _, fleet := range records.Fleets.All(state) {
		if why := cmp.Or(shop.refusal(fleet), pool.Closed(state, fleet, now)); why != "" {
			o.Shut = append(o.Shut, why)
			continue
		}
		p := shop.pool(fleet)
		p.Limits = pool.Limits(state, fleet)
		o.Pools = append(o.Pools, p)
	}
}

// Pool returns what a Fleet may buy up to its limits, whether or not it follows pending pods. It reports false while
// the Fleet is being deleted, or pauses after a machine that failed.
func (s *Survey) Pool(state *store.State, fleet *api.Fleet, now time.Time) (planner.Pool, bool) {
	shop := s.shop(state, now)
	if shop.refusal(fleet) != "" {
		return planner.Pool{}, false
	}
	return shop.pool(fleet), true
}

// shop is what all pools of one moment are made from.
type shop struct {
	market    *market.Market
	state     *store.State
	now       time.Time
	usage     *records.Usage
	setbacks  map[api.FleetName]purchase.Setback
	reclaimed map[api.OfferKey]bool
	lessons   map[lessonKey]*lesson
}

func (s *Survey) shop(state *store.State, now time.Time) *shop {
	return &shop{
		market: s.Market, state: state, now: now, usage: records.UsageOf(state),
		setbacks: purchase.Setbacks(state), reclaimed: purchase.Reclaimed(state, now), lessons: s.lessons(state, now),
	}
}

func (s *shop) refusal(fleet *api.Fleet) string {
	name := fleet.Metadata.Name
	switch setback := s.setbacks[name]; {
	case fleet.Deleting():
		return fmt.Sprintf("Fleet %s is being deleted", name)
	case s.now.Before(setback.Until()):
		return fmt.Sprintf("Fleet %s buys again at %s, because %s failed: %s",
			name, setback.Until().UTC().Format("15:04:05 MST"), setback.Last.Name, setback.Last.Removal.Reason)
	}
	return ""
}

func (s *shop) pool(fleet *api.Fleet) planner.Pool {
	name, scheduling := fleet.Metadata.Name, records.SettingsOf(s.state).Scheduling
	p := planner.Pool{
		Fleet: name, Offers: slices.Clone(s.market.Offers(s.state, fleet, s.now)), Marks: fleet.Spec.Template.Marks,
		Limits: fleet.Spec.Limits, Used: s.usage.ByFleet[name], Learned: map[api.InstanceType]corev1.ResourceList{},
	}
	for i := range p.Offers {
		o := &p.Offers[i]
		o.SoldOut = o.SoldOut || o.CapacityType == api.Spot && s.reclaimed[o.OfferKey]
		if learned := s.lessons[lessonKey{name, o.InstanceType}].about(o, scheduling); learned != nil {
			p.Learned[o.InstanceType] = learned
		}
	}
	return p
}
