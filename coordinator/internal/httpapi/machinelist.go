package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/pkg/api"
)

type machineFilter struct {
	Fleet    api.FleetName   `query:"fleet"`
	Provider api.Provider    `query:"provider"`
	Phases   []string        `query:"phase" doc:"Only these phases, with commas between them."`
	Search   string          `query:"search" doc:"Words that must all be in the name, type, zone, server ID or an address."`
	All      bool            `query:"all" doc:"Include machines that were deleted in the last day."`
	Limit    int             `query:"limit" minimum:"0" doc:"At most so many. Default: all."`
	After    api.MachineName `query:"after" doc:"The last name of the page before."`
}

func (f *machineFilter) keeps(m *api.Machine) bool {
	switch {
	case m.Name <= f.After, f.Fleet != "" && m.Fleet != f.Fleet, f.Provider != "" && m.Provider != f.Provider:
		return false
	case len(f.Phases) > 0 && !slices.Contains(f.Phases, string(m.Phase)), len(f.Phases) == 0 && !f.All && m.Phase.Gone():
		return false
	case f.Search == "":
		return true
	}
	text := strings.ToLower(strings.Join([]string{
		string(m.Name), string(m.InstanceType), string(m.Zone), string(m.CapacityType), string(m.Server.ID), m.OverlayIP.String(),
	}, " "))
	if m.Server.PublicIP.IsValid() {
		text += " " + m.Server.PublicIP.String()
	}
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Search)), func(word string) bool { return !strings.Contains(text, word) })
}

func (s *Service) registerMachineList(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listMachines", Method: http.MethodGet, Path: "/v1/machines", Summary: "List the machines by name"},
		func(_ context.Context, in *machineFilter) ([]api.Machine, error) {
			kept, now := slices.DeleteFunc(records.Machines.All(s.Store.State()), func(m *api.Machine) bool { return !in.keeps(m) }), time.Now()
			machines := make([]api.Machine, min(len(kept), cmp.Or(in.Limit, len(kept))))
			for i := range machines {
				machines[i] = s.live(kept[i], now)
			}
			return machines, nil
		})
}
