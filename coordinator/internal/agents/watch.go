package agents

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/registries"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/upgrade"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// WatchNodes wakes a machine's poll when its Node comes or goes. It must be called before the view runs.
func (s *Service) WatchNodes() error {
	handler := kube.OnChange(func(node *corev1.Node) {
		if name := api.MachineName(node.Name); records.Machines.Get(s.Store.State(), name) != nil {
			s.Wake(name)
		}
	})
	_, err := s.View.Informers.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(node any) { handler.OnAdd(node, false) }, DeleteFunc: handler.OnDelete,
	})
	return err
}

// shared is what many machines' Desired is made of.
type shared struct {
	cluster    *records.Cluster
	settings   api.SettingsSpec
	caPin      string
	registries []api.Registries
	revisions  []store.Revision
}

// WatchShared wakes every poll when something that concerns many machines has changed.
func (s *Service) WatchShared(ctx context.Context) {
	var last shared
	wake.Loop(ctx, time.Hour, func(context.Context) {
		state := s.Store.State()
		now := shared{
			cluster: records.ClusterOf(state), settings: records.SettingsOf(state), caPin: s.Desk.CA.Pin(),
			revisions: append(registries.Revisions(state), upgrade.Revision(state)),
		}
		for _, fleet := range records.Fleets.All(state) {
			now.registries = append(now.registries, fleet.Spec.Template.Registries)
		}
		if !reflect.DeepEqual(now, last) {
			last = now
			s.WakeAll.Notify()
		}
	}, &s.Store.Changed)
}
