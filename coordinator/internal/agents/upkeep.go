package agents

import (
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// upkeepParts are what the Service needs for the lifecycle's part of the protocol.
type upkeepParts struct{}

func (*Service) wantUpkeep(_ *store.State, m *api.Machine, d *agentapi.Desired) {
	if m.Phase == api.Draining && m.Role == api.Worker {
		d.Drain = &agentapi.Drain{Started: m.Removal.At, Voluntary: m.Removal.Voluntary}
	}
}

func (*Service) hearUpkeep(_ *api.Machine, report *agentapi.Report) {
	if report.Drain != nil {
		report.Drain.Left = report.Drain.Left[:min(len(report.Drain.Left), 20)]
		for i, pod := range report.Drain.Left {
			report.Drain.Left[i] = printable(pod)
		}
	}
}
