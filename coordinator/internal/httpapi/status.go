package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

func (s *Service) registerStatus(a huma.API) {
	rest.Handle(a, rest.Route{ID: "getStatus", Method: http.MethodGet, Path: "/v1/status", Summary: "Sum up the cluster"},
		func(context.Context, *rest.None) (api.Status, error) { return s.Status(time.Now()), nil })
}

// Status sums up the cluster.
func (s *Service) Status(now time.Time) api.Status {
	state := s.Store.State()
	status := api.Status{
		Version: version.Version, ClusterID: records.ClusterOf(state).ID, Kubernetes: s.View.Version(),
		Machines: map[api.Phase]int{}, Currency: records.SettingsOf(state).Currency, Fleets: s.Fleets.Describe(state, now),
		PendingPods: len(s.View.Pending()), Waiting: s.ScaleUp.Waiting(), Warnings: []string{},
	}
	for _, m := range records.Living(state) {
		status.Machines[m.Phase]++
	}
	for _, m := range records.Running(state) {
		status.HourlyCost += m.HourlyCost
	}
	if err := s.View.Trouble(); err != nil {
		status.Warnings = append(status.Warnings, fmt.Sprintf("Nothing is bought or removed, because %v", err))
	}
	for _, node := range s.View.Nodes() {
		_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
		if m := records.Machines.Get(state, api.MachineName(node.Name)); controlPlane && (m == nil || m.Phase.Gone()) {
			status.Warnings = append(status.Warnings,
				fmt.Sprintf("Control-plane host %s is not on the overlay, so logs, exec and DNS can fail: run `drover tokens create --role adopt`", node.Name))
		}
	}
	status.Warnings = append(status.Warnings, mesh.Warnings(state, s.Presence, now)...)
	for _, warnings := range s.Warnings {
		status.Warnings = append(status.Warnings, warnings()...)
	}
	return status
}
