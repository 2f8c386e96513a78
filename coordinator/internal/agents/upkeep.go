package agents

import (
	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/notice"
)

func (*Service) wantUpkeep(s *store.State, m *api.Machine, d *agentapi.Desired) {
	if m.Phase == api.Draining && m.Removal.Evicting && m.Removal.EmptyAt.IsZero() {
		d.Drain = &agentapi.Drain{Started: m.Removal.At, Voluntary: m.Removal.Voluntary}
	}
	if m.Phase == api.Suspending {
		d.Suspend = m.Suspension.Key
	}
	if account := accounts.Get(s, m.Account); m.CapacityType == api.Spot && account != nil && account.MetadataService() != "" {
		d.Notices = &notice.Source{Provider: m.Provider, URL: account.MetadataService()}
	}
}

func (*Service) hearUpkeep(m *api.Machine, report *agentapi.Report) {
	if report.Drain != nil {
		report.Drain.Left = report.Drain.Left[:min(len(report.Drain.Left), drain.MaxLeft)]
		for i, pod := range report.Drain.Left {
			report.Drain.Left[i] = printable(pod)
		}
	}
	if report.Quiet = printable(report.Quiet); m.CapacityType != api.Spot {
		report.Notice = nil
	}
}
